"""Finds names that may be two spellings of one asset, and the alias that would merge them."""

import ipaddress
import string
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple

from headwater.model.names import aliases, fqn, hosts, typed
from headwater.model.names.systems import BY_PREFIX
from headwater.model.names.traits import Kind, traits

_MOST_COMPARED = 6
_UNQUOTED = f"{string.ascii_letters}{string.digits}_-."

IN_CASE = "differs from it only in case"
IN_SERVER = "differs from it only in how the server is named"
IN_LENGTH = "has the same name, with more or fewer qualifiers"


class _Name(NamedTuple):
    fqn: str
    platform: str
    host: str | None
    """None for a platform that has no hosts, and for a name that doesn't give one."""
    parts: tuple[str, ...]
    """Those after the server, in lower case."""


def last_part(name: str) -> str:
    last = name.rpartition(".")[2]
    return (last if last.isidentifier() and last != name else typed.parts(name)[-1].lstrip("./")).lower()


def are_plainly_apart(names: list[str]) -> bool:
    """A quick test that `pairs` would find none, as for a table's name in several schemas of one server."""
    shapes = {(name.partition(".")[0], name.rstrip(_UNQUOTED), name.count(".")) for name in names}
    has_longer_server = fqn.platform_of(names[0]) == "redshift"
    return len(shapes) == 1 and not has_longer_server and len(set(map(str.lower, names))) == len(names)


def pairs(names: list[str]) -> Iterator[tuple[str, str, str]]:
    """Among names with the same last part: a name, the better name for it, and what tells the two apart."""
    if len(names) < 2:
        return
    read = [_read(name) for name in sorted(names)]
    by_case, by_tail = defaultdict(list), defaultdict(list)
    for name in read:
        by_case[name.fqn.lower()].append(name.fqn)
        for tail in _short_forms(name):
            by_tail[tail].append(name)
    for group in by_case.values():
        yield from ((first, second, IN_CASE) for first, second in combinations(group[:_MOST_COMPARED], 2))
    for name in read:
        found = ((name.fqn, other.fqn, cause) for other in by_tail[name.parts] if (cause := _cause(name, other)))
        yield from islice(found, _MOST_COMPARED)


def _read(name: str) -> _Name:
    parts = tuple(part.lstrip("./").lower() for part in typed.parts(name))
    platform, (server, *rest) = fqn.platform_of(name), fqn.split(hosts.same_server_key(name).lower())[1]
    system = BY_PREFIX.get(platform)
    if platform == "redshift" and len(rest) > 2:
        return _Name(name, platform, f"{server}.{rest[0]}".rstrip("."), tuple(rest[2:]))
    if platform == fqn.CUSTOM and "://" in server and rest and not server.startswith(("duckdb:", "sqlite:")):
        platform, _, server = server.partition("://")
        parts = (server, *parts[len(typed.parts(fqn.join(fqn.CUSTOM, fqn.split(name)[1][:1]))) :])
    elif not (system and system.instance == (0,) and (system.port or not system.holds_paths) and rest):
        return _Name(name, platform, None, parts)
    host, _, port = server.rpartition(":")
    return _Name(name, platform, host if host and port.isdigit() else server, parts[1:])


def _short_forms(name: _Name) -> set[tuple[str, ...]]:
    forms = {name.parts[start:] for start in range(len(name.parts))}
    system = BY_PREFIX.get(name.platform)
    if system and system.default_schema and name.parts[1:-1] == (system.default_schema.lower(),):
        forms.add((name.parts[0], name.parts[-1]))
    return forms


def _cause(name: _Name, better: _Name) -> str | None:
    """`name` has the same parts as `better`, or fewer."""
    if name.fqn.lower() == better.fqn.lower():
        return None
    is_shorter = len(name.parts) < len(better.parts)
    if name.platform == fqn.CUSTOM:
        return IN_LENGTH if is_shorter or better.platform != fqn.CUSTOM else None
    if name.platform != better.platform or not _may_be_one_host(name, better):
        return None
    if is_shorter:
        return None if traits(name.fqn).kind is Kind.PATH else IN_LENGTH
    return IN_SERVER if name.host is not None and _clarity(name) < _clarity(better) else None


def _may_be_one_host(first: _Name, second: _Name) -> bool:
    """Host names differ if their first labels do. An IP address or a broker list may be any host."""
    if first.host == second.host or first.platform == "kafka":
        return True
    if first.host is None or second.host is None:
        return False
    vagueness = _vagueness(first.host), _vagueness(second.host)
    if any(vagueness):
        return vagueness != (1, 1)
    return first.host.partition(".")[0] == second.host.partition(".")[0]


def _vagueness(host: str) -> int:
    """0 for a host's name, 1 for its IP address, and 2 for one that means another machine on each."""
    if host in (hosts.LOCALHOST, "host.docker.internal"):
        return 2
    try:
        return 1 + ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return 0


def _clarity(name: _Name) -> tuple[int, bool, int, str]:
    host = name.host or ""
    return -_vagueness(host), host == hosts.LOCALHOST, len(host), name.fqn


def widest_alias(name: str, better: str) -> tuple[str, str]:
    """The two highest containers whose alias makes the names one, or else the names themselves."""
    first, second = aliases.levels_of(name), aliases.levels_of(better)
    for cut in range(min(len(first), len(second)) - 1, 0, -1):
        ends = aliases.name_of(first[:-cut]), aliases.name_of(second[:-cut])
        if ends[0] != ends[1] and len(second) > cut + 1 and aliases.are_containers(*ends):
            is_allowed = len(first) > cut + 1 or ends[0] == aliases.NO_SERVER
            usual_name = aliases.ContainerAliases([ends]).usual_name
            if is_allowed and usual_name(name) == usual_name(better):
                return ends
    return name, better
