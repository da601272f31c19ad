"""The `[sources.NAME]` tables of `headwater.toml`. Each is a command, its flags and how often to run it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from headwater.model.errors import UsageError, shortened
from headwater.model.results.sync import SourceCommand
from headwater.settings.file import REFERENCE, file_path, read_file, with_environment, with_plain_keys
from headwater.settings.values import Settings

COMMANDS: tuple[SourceCommand, ...] = ("scan", "ingest", "pull", "profile")
"""In the order in which they run. Schemas come first, since SQL needs them, and values last, once lineage is there."""
DBT_DATABASE = "dbt:"
"""Before a dbt project's folder, it stands for the database of that project's profile."""

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,99}", re.ASCII)
_INTERVAL = re.compile(r"(\d{1,6}(?:\.\d+)?)\s*(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s?")
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_IN_WORDS = {"hourly": "1h", "daily": "1d", "weekly": "1w"}
_PASSWORD_IN_URL = re.compile(r"://[^/@\s]*?:([^@\s]+)@|[?&;](?:password|pwd|token)=([^&;]+)", re.IGNORECASE)
_OTHER_REFERENCE = re.compile(r"\$(?:[A-Z_][A-Z0-9_]*(?:/|$)|\{\w+:)")
_SECRET_KEY = re.compile(r"(?:^|[_.])(?:password|secret|token|api_key)$")
_OF_THE_FILE = set(Settings.__struct_fields__) - {"project_number", "kafka_server", "connection"}


class _ScanFlags(Struct, forbid_unknown_fields=True):
    schema: str | list[str] = []
    header: bool | None = None
    encoding: str | None = None


class _ProfileFlags(_ScanFlags, forbid_unknown_fields=True):
    table: str | list[str] = []
    upstream_of: str | None = None
    by: str | None = None
    timeout: float = 0
    max_bytes: int = 0


class ConfiguredSource(Struct, frozen=True):
    project: str
    name: str
    command: SourceCommand
    written_targets: list[str]
    written_flags: dict[str, Any]
    every: float | None
    """In seconds."""
    owners: list[str]
    before: list[str]
    """A program to run first, with its arguments."""
    before_in: Path
    folder: Path
    where: str

    @property
    def targets(self) -> list[str]:
        """Paths are absolute. For `pull`, the service."""
        targets: list[str] = with_environment(self.written_targets, self.where)
        return targets if self.command == "pull" else [absolute_target(each, self.folder) for each in targets]

    @property
    def flags(self) -> dict[str, Any]:
        """For `scan` and `profile`, the method's arguments. Otherwise flat, as `--set` takes them."""
        flags: dict[str, Any] = with_environment(self.written_flags, self.where)
        if self.command in ("scan", "profile"):
            return flags
        flat = dict(_flattened(flags.pop("set", {}))) | dict(_flattened(flags))
        return flat | ({"root": absolute_target(flat["root"], self.folder)} if "root" in flat else {})

    def with_references(self, text: str) -> str:
        """Puts each reference back, where a message quotes its value."""
        for name in REFERENCE.findall(str([self.written_targets, self.written_flags])):
            if len(value := os.environ.get(name, "")) > 3:
                text = text.replace(value, f"${{{name}}}")
        return text


def absolute_target(target: str, folder: Path) -> str:
    prefix = DBT_DATABASE * target.startswith(DBT_DATABASE)
    path = os.path.expanduser(target.removeprefix(prefix))
    return target if "://" in target else prefix + os.path.abspath(folder / path)


def project_name() -> str:
    """It tells this file's sources from those of others that fill the same hub."""
    return str(read_file().get("project") or file_path().absolute().parent.name)


def configured_sources(command: SourceCommand | None = None) -> list[ConfiguredSource]:
    """In the order in which they run."""
    tables, project = read_file().get("sources", {}), project_name()
    if not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
        hint = 'Write each as a table, such as [sources.models] with ingest = "sql/".'
        raise UsageError("These are not sources.", where=f"{file_path()}: sources", hint=hint)
    found = [_source(project, name, with_plain_keys(table)) for name, table in tables.items()]
    return sorted((each for each in found if command in (None, each.command)), key=lambda s: COMMANDS.index(s.command))


def _source(project: str, name: str, table: dict[str, Any]) -> ConfiguredSource:
    where = f"{file_path()}: sources.{shortened(name)}"
    if not _NAME.fullmatch(name):
        raise UsageError("This can't be a source's name.", where=where, hint="Use letters, digits, _ and -.")
    if len(commands := [each for each in COMMANDS if each in table]) != 1:
        raise UsageError("A source needs exactly one command.", where=where, hint="Give one of:", candidates=COMMANDS)
    if misplaced := sorted(_OF_THE_FILE & table.keys()):
        hint = "Move it to the top of the file, above the first [table]."
        raise UsageError(f"`{misplaced[0]}` is a setting, and no key of a source.", where=where, hint=hint)
    [command] = commands
    targets, every, before = table.pop(command), table.pop("every", None), table.pop("before", [])
    owners, folder = table.pop("owner", []), file_path().absolute().parent
    before_in = folder / str(table.pop("before_in", ""))
    table |= {key: _as_table(table[key]) for key in ("var", "set", "project_number") if key in table}
    _refuse_secrets({command: targets, **table}, where)
    try:
        targets = msgspec.convert([targets] if isinstance(targets, str) else targets, list[str])
        owners = msgspec.convert([owners] if isinstance(owners, str) else owners, list[str])
        msgspec.convert(table.get("set", {}), dict[str, Any])
        if not isinstance(before, list) or not all(isinstance(each, str) for each in before):
            raise ValueError('`before` is not a list such as ["dbt", "compile"]')
        if not targets or not all(targets) or (command == "pull" and targets[1:]):
            raise ValueError(f"`{command}` must name {'one service' if command == 'pull' else 'what to read'}")
        if any(_OTHER_REFERENCE.match(each) for each in targets):
            raise ValueError("A variable is written as ${NAME}, with braces and no default")
        if flags := {"scan": _ScanFlags, "profile": _ProfileFlags}.get(command):
            msgspec.convert(table, flags)
        seconds = None if every is None else _seconds(str(every))
    except ValueError as error:
        hint = f"Its keys are `{command}`, `every`, `owner`, `before` and the flags of `headwater {command}`."
        raise UsageError(f"{str(error).replace('$.', '')}.", where=where, hint=hint) from None
    return ConfiguredSource(project, name, command, targets, table, seconds, owners, before, before_in, folder, where)


def _as_table(value: Any) -> Any:
    """These flags may also be written as they are typed, as NAME=VALUE."""
    pairs = value if isinstance(value, list) else [value]
    is_typed = all(isinstance(each, str) and "=" in each for each in pairs)
    return dict(each.split("=", 1) for each in pairs) if is_typed else value


def _seconds(text: str) -> float:
    found = _INTERVAL.fullmatch(_IN_WORDS.get(text.strip().lower(), text.strip().lower()))
    if not found or not 1 <= (seconds := float(found[1]) * _SECONDS[found[2][0]]) <= 366 * _SECONDS["d"]:
        raise ValueError(f'`every` is {shortened(text)!r}, and not a time from "1s" to "366d", such as "15m" or "6h"')
    return seconds


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            items = value if isinstance(value, list) else [value]
            yield prefix + key, ",".join(str(each).lower() if isinstance(each, bool) else str(each) for each in items)


def _refuse_secrets(table: Mapping[str, Any], where: str) -> None:
    """The file is meant to be committed."""
    for key, value in _flattened(table):
        secrets = [value] if _SECRET_KEY.search(key) else map("".join, _PASSWORD_IN_URL.findall(value))
        if any(secret and not REFERENCE.fullmatch(secret) for secret in secrets):
            hint = "Put it in an environment variable, and write ${NAME} in its place."
            raise UsageError(f"`{shortened(key)}` holds a secret.", where=where, hint=hint)
