"""Names that may be two spellings of one asset."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from headwater.model.names import fqn, typed
from headwater.model.names.systems import BY_PREFIX
from headwater.model.names.traits import Kind, traits

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]", "0.0.0.0", "host.docker.internal")
_MOST_COMPARED = 6


def last_part(name: str) -> str:
    return typed.parts(name)[-1].lstrip("./").lower()


def pairs(names: list[str]) -> Iterator[tuple[str, str, str]]:
    """Among names with the same last part. Each pair comes with what tells the two apart."""
    if len(names) < 2:
        return
    parts = {name: tuple(part.lstrip("./").lower() for part in typed.parts(name)) for name in names}
    by_case, by_host, by_tail = defaultdict(list), defaultdict(list), defaultdict(list)
    for name in names:
        by_case[name.lower()].append(name)
        by_host[_without_host(name, parts[name])].append(name)
        for start in range(len(parts[name])):
            by_tail[parts[name][start:]].append(name)
    for first, second in (pair for group in by_case.values() for pair in combinations(group[:_MOST_COMPARED], 2)):
        yield first, second, "differs from it only in case"
    for first, second in (
        pair for key, group in by_host.items() if key for pair in combinations(group[:_MOST_COMPARED], 2)
    ):
        if first.lower() != second.lower():
            yield first, second, "differs from it only in how the server is named"
    for short in names:
        platform = fqn.platform_of(short)
        longer = [
            name
            for name in by_tail[parts[short]]
            if name.lower() != short.lower()
            and (platform == fqn.CUSTOM or (platform == fqn.platform_of(name) and traits(name).kind is not Kind.PATH))
            and (len(parts[name]) > len(parts[short]) or fqn.platform_of(name) != platform)
        ]
        yield from ((name, short, "has the same name, more or less fully given") for name in longer[:_MOST_COMPARED])


def _without_host(name: str, parts: tuple[str, ...]) -> tuple[str, ...]:
    """Two servers are told apart by their first label. One Kafka cluster has many brokers."""
    platform = fqn.platform_of(name)
    system = BY_PREFIX.get(platform)
    if not system or system.instance != (0,) or system.holds_paths or len(parts) < 2:
        return ()
    host = parts[0].rpartition(":")[0] or parts[0]
    label = "" if platform == "kafka" else "localhost" if host in _LOOPBACK else host
    return platform, label if label.replace(".", "").isdigit() else label.partition(".")[0], *parts[1:]
