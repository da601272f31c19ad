"""Settings: a flag outranks the environment, which outranks `headwater.toml`.

To add one, give `Settings` a field and `_READERS` its reader. Its key in the file is the field's name,
its variable is `HEADWATER_` and that name in capitals, and its flag is that name with hyphens.
"""

import os
import re
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from msgspec import Struct

from headwater.model.errors import UsageError, shortened
from headwater.model.names.credentials import without_credentials
from headwater.settings.file import REFERENCE, file_path, read_file, top_folder, with_environment

_OF_SOURCES = ("project", "sources")
_SECRETS = ("webhook", "smtp")
_PROJECT_ID = re.compile(r"(?:[a-z0-9.-]+:)?[a-z][a-z0-9-]*")
_SERVER = re.compile(r"(?:\w+://)?(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?")
_WEBHOOK = re.compile(r"(?:(.+?)=\s*)??(https?://\S+)")
_SMTP = re.compile(r"smtps?://(?:[^\s/?#\[\]]+@)?(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?/?")


class Settings(Struct, frozen=True):
    project_number: dict[str, str] = {}
    """Google Cloud's project ids, by their numbers."""
    kafka_server: str | None = None
    connection: dict[str, str] = {}
    """Where the tables of each BI tool's connection are, by its name."""
    publish: tuple[str, ...] = ()
    """Where `serve` publishes to, each in the words that would follow `publish`."""
    key_file: str | None = None
    """Where the key that signs seals and receipts is kept."""
    webhook: dict[str, str] = {}
    """Where notices are posted, by owner. `*` stands for any other. The URLs are secrets."""
    smtp: str | None = None
    """The mail server's URL, which may hold a password."""
    mail_from: str | None = None
    public_url: str | None = None
    """Where people open the web page, for the links in alerts."""
    query_seconds: float = 60
    """How long a question, or one statement of a write, may take. 0 is for ever."""
    database_connections: int = 16
    """The most that one process opens."""
    drain_seconds: float = 1
    """How long a server goes on taking requests after SIGTERM, so that a load balancer can notice."""
    shutdown_seconds: float = 8
    """How long it then has to finish."""
    log_format: str | None = None
    log_level: str = "info"
    oidc_issuer: tuple[str, ...] = ()
    oidc_audience: tuple[str, ...] = ()
    oidc_principal: tuple[str, ...] = ()
    """Each is PRINCIPAL=ROLE and its limits."""
    allow_open: bool = False
    """Whether a hub that has no token may be served to the network."""
    allow_host: tuple[str, ...] = ()
    """The names under which such a hub answers, beside its machine's own."""

    def for_sources(self) -> dict[str, str]:
        """As a source's context has them."""
        flat = {f"project_number.{number}": project for number, project in self.project_number.items()}
        flat |= {f"connection.{name}": url for name, url in self.connection.items()}
        return flat | ({"kafka_server": self.kafka_server} if self.kafka_server else {})


def _listed(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    return [part.strip() for item in items for part in str(item).split(",") if part.strip()]


def _project_numbers(value: object) -> dict[str, str]:
    pairs = [f"{number}={project}" for number, project in value.items()] if isinstance(value, Mapping) else value
    found = {}
    for pair in _listed(pairs):
        number, _, project = (part.strip() for part in pair.partition("="))
        if not (number.isdecimal() and _PROJECT_ID.fullmatch(project)):
            raise ValueError(f"{shortened(pair)!r} is not NUMBER=ID, such as 123456789012=my-project")
        found[number] = project
    return found


def _kafka_server(value: object) -> str:
    servers = _listed(value)
    if not servers or not all(map(_SERVER.fullmatch, servers)):
        shown = without_credentials(",".join(servers), is_namespace=True)
        raise ValueError(f"{shortened(shown)!r} is not HOST:PORT, such as kafka.internal:9092")
    return ",".join(server.rpartition("://")[2] for server in servers)


def _bi_connections(value: object) -> dict[str, str]:
    pairs = value.items() if isinstance(value, Mapping) else (each.partition("=")[::2] for each in _listed(value))
    found = {name.strip(): url for name, url in pairs}
    for name, url in found.items():
        if not (isinstance(url, str) and re.match(r"[\w+-]+(?:://|$)", url)):
            raise ValueError(f"{shortened(name)!r} needs a URL, such as postgres://db:5432/shop")
    return found


def _words(value: object) -> tuple[str, ...]:
    return tuple(_listed(_lines(value)))


def _switch(value: object) -> bool:
    return _one_of(("true", "yes", "1", "false", "no", "0"), value) in ("true", "yes", "1")


def _lines(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(line for item in items for line in str(item).splitlines() if line.strip())


def _path(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.isprintable() or "PRIVATE KEY" in value:
        raise ValueError("This is not a file's path")
    return os.path.abspath(os.path.expanduser(value))


def _webhooks(value: object) -> dict[str, str]:
    pairs = [f"{owner}={url}" for owner, url in value.items()] if isinstance(value, Mapping) else value
    items = pairs if isinstance(pairs, list | tuple) else [pairs]
    found = [_WEBHOOK.fullmatch(line.strip()) for item in items for line in str(item).strip().splitlines()]
    if not all(found):
        raise ValueError("A webhook is neither an http(s):// URL nor OWNER=URL")
    return {(each[1] or "*").strip(): each[2] for each in found if each}


def _smtp(value: object) -> str:
    if not _SMTP.fullmatch(url := str(value).strip()):
        raise ValueError("This is not smtp://[USER:PASSWORD@]HOST[:PORT], or the same with smtps://")
    return url


def _mail_from(value: object) -> str:
    if not re.fullmatch(r"[\w.+'-]+@[\w.-]+", address := str(value).strip(), re.ASCII):
        raise ValueError(f"{shortened(address)!r} is not an address such as lineage@example.com")
    return address


def _public_url(value: object) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@]+(?:/[^\s?#]*)?", url := str(value).strip()):
        raise ValueError("This is not an address such as https://lineage.example.com")
    return url.rstrip("/")


def _seconds(value: object) -> float:
    if not re.fullmatch(r"\d{1,6}(?:\.\d+)?", text := str(value).strip(), re.ASCII):
        raise ValueError(f"{shortened(text)!r} is not a number of seconds below a million, such as 30 or 0.5")
    return float(text)


def _connections(value: object) -> int:
    if not re.fullmatch(r"\d{1,2}", text := str(value).strip(), re.ASCII) or not 6 <= int(text) <= 40:
        raise ValueError(f"{shortened(text)!r} is not a whole number from 6 to 40")
    return int(text)


def _one_of(choices: tuple[str, ...], value: object) -> str:
    if (text := str(value).strip().lower()) not in choices:
        raise ValueError(f"{shortened(text)!r} is not {', '.join(choices[:-1])} or {choices[-1]}")
    return text


_READERS: dict[str, Callable[[object], object]] = {
    "project_number": _project_numbers,
    "kafka_server": _kafka_server,
    "connection": _bi_connections,
    "publish": _lines,
    "key_file": _path,
    "webhook": _webhooks,
    "smtp": _smtp,
    "mail_from": _mail_from,
    "public_url": _public_url,
    "query_seconds": _seconds,
    "database_connections": _connections,
    "drain_seconds": _seconds,
    "shutdown_seconds": _seconds,
    "log_format": partial(_one_of, ("text", "json")),
    "log_level": partial(_one_of, ("debug", "info", "warning", "error")),
    "oidc_issuer": _words,
    "oidc_audience": _words,
    "oidc_principal": _lines,
    "allow_open": _switch,
    "allow_host": _words,
}
"""Each takes what a flag, a variable or the file gives, and raises ValueError with what is wrong."""


def load(only: Collection[str] = _READERS, /, **flags: object) -> Settings:
    """A flag that is None was not given. Mappings are merged key by key. Those not in `only` are not read."""
    given = _in_file(flags)
    variables = {name: f"HEADWATER_{name.upper()}" for name in _READERS}
    given += [(name, os.environ[each], each) for name, each in variables.items() if os.environ.get(each)]
    given += [(name, value, f"--{name.replace('_', '-')}") for name, value in flags.items() if value is not None]
    values: dict[str, Any] = {}
    for name, value, where in given:
        if name not in only:
            continue
        try:
            read = _READERS[name](value)
        except ValueError as error:
            raise UsageError(f"{error}.", where=where, hint="Correct it, or leave it out.") from None
        values[name] = values.get(name, {}) | read if isinstance(read, dict) else read
    return Settings(**values)


def _in_file(used: Collection[str]) -> list[tuple[str, object, str]]:
    """A secret's variable need only be set for a command that is going to use it."""
    found: list[tuple[str, object, str]] = []
    for name, value in read_file().items():
        where = f"{file_path()}: {shortened(name)}"
        if name not in (*_READERS, *_OF_SOURCES):
            known = sorted([*_READERS, *_OF_SOURCES])
            raise UsageError("There is no such setting.", where=where, hint="These exist:", candidates=known)
        if name == "key_file" and isinstance(value, str) and value.strip():
            value = os.path.join(top_folder(), os.path.expanduser(value))
        if name not in _SECRETS or not REFERENCE.search(str(value)):
            found.append((name, value, where))
        elif name in used:
            found.append((name, with_environment(value, where), where))
    return found
