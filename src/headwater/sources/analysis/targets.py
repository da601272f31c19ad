"""What a script does to each dataset, and the job event that declares it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from headwater.model.events.contents import EVERY_COLUMN, PARTITION_OF
from headwater.sources.analysis.facets import Namer, column_lineage, defined_routines, headwater_facet, named_uses
from headwater.sources.analysis.tasks import Task
from headwater.sources.events.facets import Json, facet, job_event, lifecycle_facets, sql_facets
from headwater.sources.names.datasets import Dataset
from headwater.sql.results import Analysis, ColumnEdge, Schema, Statement, StatementKind, Table

BARE_NAME = Table(("_",))


@dataclass
class Target:
    """All that one script does to one dataset."""

    dataset: Dataset
    sources: set[Dataset] = field(default_factory=set)
    columns: list[ColumnEdge] = field(default_factory=list)
    schema: Schema | None = None
    lines: set[int] = field(default_factory=set)
    is_written: bool = False
    ends_dropped: bool = False
    parent: Dataset | None = None


def targets_of(statements: Sequence[Statement], dataset: Namer) -> dict[str, Target]:
    """What the statements write or drop, by FQN.

    Edges add up even over a table that is replaced: its earlier content may have gone on to another.
    """
    found: dict[str, Target] = {}

    def target_of(table: Table | None) -> Target | None:
        named = table and dataset(table)
        return found.setdefault(named.fqn, Target(named)) if named else None

    for statement in statements:
        if (target := target_of(statement.target)) is None:
            continue
        target.ends_dropped = statement.kind is StatementKind.DROP
        target.lines.add(statement.line)
        target.is_written |= not target.ends_dropped
        target.sources.update(filter(None, map(dataset, statement.inputs)))
        target.schema = statement.schema or target.schema
        target.parent = dataset(statement.partition_of) if statement.partition_of else target.parent
        target.columns += statement.columns
        if statement.renamed_from and (old := target_of(statement.renamed_from)) and old is not target:
            old.ends_dropped = True
            target.sources.add(old.dataset)
        if not statement.columns and statement.kind in (StatementKind.RENAME, StatementKind.CLONE):
            # Whatever its columns are, each is passed on.
            copied = [statement.renamed_from] if statement.renamed_from else statement.inputs[:1]
            target.columns += [ColumnEdge(each, EVERY_COLUMN, EVERY_COLUMN, "DIRECT", "IDENTITY") for each in copied]
    return found


def analysis_facet(dataset: Namer, analysis: Analysis, *, is_partial: bool) -> Json:
    beside = dataset(BARE_NAME)
    # What is not followed may touch any table, but only on the file's own server.
    more: Json = {"server": beside.fqn} if beside and analysis.problems else {}
    more |= {"routines": defined_routines(analysis, dataset)} if analysis.routines else {}
    uses = named_uses(analysis, dataset)
    return headwater_facet(analysis.problems, partial=is_partial, uses=uses, **more)


def declaration(
    job: Json, task: Task, dataset: Namer, analysis: Analysis, targets: dict[str, Target], *, is_partial: bool
) -> Json:
    """A script's job event. It ends the job's other edges, unless `is_partial` says that some SQL was not read."""
    outputs, entries, gaps = [], [], {problem.line for problem in analysis.problems}
    for _, target in sorted(targets.items()):
        if not (target.is_written or target.ends_dropped):
            continue
        facets = {"columnLineage": column_lineage(target.columns, dataset, complete=target.lines.isdisjoint(gaps))}
        if target.parent:  # whose columns it has
            facets["symlinks"] = facet(identifiers=[target.parent.json | {"type": PARTITION_OF}])
        elif target.schema:
            facets["schema"] = facet(fields=[{"name": n} | ({"type": t} if t else {}) for n, t in target.schema])
        if target.ends_dropped:
            facets |= lifecycle_facets("DROP")
        outputs.append(target.dataset.json | {"facets": {name: value for name, value in facets.items() if value}})
        sources = [source.json | {"type": "DATASET"} for source in sorted(target.sources)]
        entries.append(target.dataset.json | {"type": "DATASET", "inputs": sources})
    read = {dataset(table) for statement in analysis.statements for table in statement.inputs}
    job_facets = {
        "lineage": facet(entries=entries),
        "headwater": analysis_facet(dataset, analysis, is_partial=is_partial),
        **sql_facets(task.text, task.dialect),
    }
    return job_event(job | {"facets": job.get("facets", {}) | job_facets}, filter(None, read), outputs)
