"""Declares again the stored SQL files that call a routine which is only now defined."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import msgspec

from headwater.sources import Context, Event, Item
from headwater.sources.analysis import Analysis, Table, Task, Unit, analyse_in_order, declaration, targets_of, templates
from headwater.sources.events import Json, facet
from headwater.sources.names import Dataset, Naming, file_dataset

_FACET = "headwater_naming"


class FileNaming(msgspec.Struct):
    """How a file's tables were named, which the hub keeps so that its SQL can be analysed without the file."""

    namespace: str
    database: str | None
    schema: str | None
    target: Table | None

    def unit(self, text: str, dialect: str, folders: tuple[Path, ...] = ()) -> Unit:
        """A query runs in the database that its path names, unless another is given."""
        of_path = self.target.parts[0] if self.target and len(self.target.parts) == 3 else None
        naming = Naming(self.namespace, dialect, self.database or of_path, self.schema)
        task = Task(text, dialect, naming.defaults, target=self.target)
        return Unit(task, cache(partial(_dataset_of, naming, folders)))


def naming_facet(naming: FileNaming, analysis: Analysis) -> Json:
    """There is none for a file that calls nothing, or whose relative paths depend on where it is."""
    tables = (table for each in analysis.statements for table in (each.target, *each.inputs) if table)
    is_relative = any(each.is_file and "://" not in str(each) and str(each)[0] not in "/@" for each in tables)
    return {_FACET: facet(**msgspec.to_builtins(naming))} if analysis.uses.calls and not is_relative else {}


def stored_callers(
    files: Sequence[tuple[Unit, Analysis]], others: Collection[tuple[str, str]], context: Context
) -> list[Json]:
    """The declarations that call what these files newly define. `others` are the jobs that this ingest settles."""
    defined = {found.fqn: name for unit, each in files for name in each.routines if (found := unit.dataset(name))}
    new = {defined[each].parts[-1].lower() for each in defined.keys() - context.routines(defined).keys()}
    return [
        event
        for event in context.callers(new)
        if (event["job"]["namespace"], event["job"]["name"]) not in others
        and {_FACET, "sql"} <= event["job"]["facets"].keys()
    ]


def redeclared(callers: list[Json], units: list[Unit], context: Context) -> Iterator[Item]:
    """`units` are those of the files that define routines."""
    own = list(map(_unit, callers))
    analyses = analyse_in_order([*own, *units], context, {}) if own else []
    for old, unit, analysis in zip(callers, own, analyses, strict=False):
        targets = targets_of(analysis.statements, unit.dataset)
        for output in old.get("outputs", ()):  # another file may make again what this one drops
            if target := targets.get(Dataset(output["namespace"], output["name"]).fqn):
                target.ends_dropped &= "lifecycleStateChange" in output.get("facets", {})
        is_partial = bool(analysis.problems) and old["job"]["facets"]["headwater"].get("partial", False)
        yield Event(old["job"]["name"], declaration(old["job"], *unit, analysis, targets, is_partial=is_partial))


def _unit(event: Json) -> Unit:
    facets = event["job"]["facets"]
    return msgspec.convert(facets[_FACET], FileNaming).unit(facets["sql"]["query"], facets["sql"]["dialect"])


def _dataset_of(naming: Naming, folders: tuple[Path, ...], table: Table) -> Dataset | None:
    name = str(table)
    if templates.is_unset(name) or not all(table.parts[-1:]):
        return None
    return file_dataset(name, folders) if table.is_file else naming.dataset(table)
