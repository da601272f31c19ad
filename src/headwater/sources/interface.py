"""The base class of every source, its settings, and what it may ask of the hub."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from headwater.model import times
from headwater.model.events.declared_jobs import DeclaredJobs
from headwater.model.events.routines import RoutineCode
from headwater.sources.io.files import SourceFile
from headwater.sources.io.wrappers import Parts
from headwater.sources.items import Ignored, Item, JsonRecord


class Setting(Struct, frozen=True):
    """Something that the user gives with `--set NAME=VALUE`. The name `var.*` stands for any that starts so."""

    name: str
    help: str = ""
    required: bool = False


JOB_NAMESPACE = Setting("job_namespace", "The namespace of the jobs.")
NAMESPACE = Setting("namespace", "Where the tables are, such as postgres://db:5432.")
SQL_NAMING = (
    NAMESPACE,
    Setting("dialect", "The SQL's dialect."),
    Setting("default_database", "For names that omit it."),
    Setting("default_schema", "For names that omit it."),
)
"""What a `Naming` is made of. `ingest` has a flag for each."""
SINCE = Setting("since", "Start here, and not where the last pull ended.")
"""For a pull that takes `--since`. `since_of` reads it."""


class Context(Protocol):
    """All that a source may know of the hub, whether that is embedded or remote."""

    @property
    def settings(self) -> Mapping[str, str]:
        """What the user gave with `--set`, and with flags such as `--dialect`."""

    def schemas(self, assets: Collection[str]) -> dict[str, dict[str, str | None]]:
        """The columns, in order and with their types, of those of the FQNs whose columns the hub knows."""

    def position(self, key: str) -> str | None:
        """The value of the last checkpoint that was saved under the key."""

    def declared_jobs(self, namespace: str, names: Collection[str]) -> DeclaredJobs:
        """The jobs of a namespace that job events declare, and the assets that the FQNs stand for."""

    def fuller_names(self, names: Collection[str]) -> dict[str, list[str]]:
        """For each FQN that has any, the assets whose names only add a server, database or schema to it."""

    def routines(self, names: Collection[str]) -> dict[str, RoutineCode]:
        """The code of those of the FQNs that are procedures or functions that the hub knows."""

    def callers(self, titles: Collection[str]) -> list[dict[str, Any]]:
        """The latest job event of each job whose SQL calls a routine with one of these names, given in lower case."""


def since_of(context: Context) -> int | None:
    """The time that was given with `--since`, in microseconds. Only the first whole pass of `--follow` has it."""
    return times.parse(context.settings["since"]) if "since" in context.settings else None


class Source:
    """Override a `claims_` method and its `read_` method, or `pull`, or both.

    A file goes to the first source that claims it. Any other file of JSON is cut into records, and each
    goes to the first source that claims that, so one file can mix formats.
    """

    name = ""
    """Of a built-in source, for `--format` and `pull`. A plug-in has the name of its entry point."""
    known_settings: Collection[Setting | str] | None = None
    """The settings that it reads, or just their names. With None, `ingest` lets every key through."""
    pull_settings: Collection[Setting] = ()
    """Those that only `pull` takes. The one named `url` is the command's second argument."""

    def claims_file(self, file: SourceFile) -> bool:
        return False

    def read_files(self, files: Sequence[SourceFile], context: Context) -> Iterable[Item]:
        """Called once, with every file that was claimed."""
        raise NotImplementedError

    def read_folders(self, files: Sequence[SourceFile], folders: Sequence[Path], context: Context) -> Iterable[Item]:
        """Override this too, to end what deleted files said. It is called even if no file was claimed.

        `folders` are the absolute paths that were searched, without those in which something could not be read.
        """
        return self.read_files(files, context) if files else ()

    def claims_record(self, record: JsonRecord) -> bool:
        return False

    def read_record(self, record: JsonRecord, context: Context) -> Iterable[Item]:
        raise NotImplementedError

    def end_records(self, context: Context) -> Iterable[Item]:
        """Called when the files of an ingest have been read, for what was summed over their records."""
        return ()

    def is_wrapper(self, record: JsonRecord) -> bool:
        """Whether the record is an envelope for others, such as a queue's message. It is asked under any --format."""
        return False

    def unwrap(self, record: JsonRecord, parts: Parts) -> list[bytes] | Ignored:
        """The JSON records inside, each of which goes to the source that claims it. Raises ValueError."""
        raise NotImplementedError

    def pull(self, context: Context) -> Iterable[Item]:
        """Ask a service for what has happened since the last `Checkpoint`, or for all that it remembers.

        What was yielded before an error is kept. After an `UnavailableError`, `--follow` tries again.
        """
        raise NotImplementedError
