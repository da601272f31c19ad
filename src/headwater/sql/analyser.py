"""The way in: parse a script once, then analyse it against whatever schemas are known."""

from collections.abc import Iterable, Sequence

from headwater.model.text import decode
from headwater.sql import VERSION, limits, variants
from headwater.sql.dialects import Traits, dialect_named, traits_of
from headwater.sql.flows.recorder import Recorder
from headwater.sql.flows.session import SchemaLookup, SqlSession
from headwater.sql.parsing import long_scripts
from headwater.sql.parsing.blocks import read_script
from headwater.sql.parsing.parser import quietly
from headwater.sql.parsing.steps import Step
from headwater.sql.results import Analysis, AnalysisProblem, ProblemKind, Table
from headwater.sql.statements.routines import DefinitionLookup
from headwater.sql.statements.runner import Runner
from headwater.sql.text.cells import unread_cells
from headwater.sql.text.client import plain_sql
from headwater.sql.text.placeholders import is_unset
from headwater.sql.unfilled_names import without_unfilled_names

__all__ = ["VERSION", "Script", "dialect_named", "parse"]


class Script:
    def __init__(self, variants: Sequence[Iterable[Step]], traits: Traits, *, has_placeholders: bool = False) -> None:
        self._variants = variants
        self._has_placeholders = has_placeholders
        self._traits = traits

    def analyse(
        self,
        schema: SchemaLookup,
        *,
        defaults: tuple[str, ...] = (),
        into: Table | None = None,
        routines: DefinitionLookup = lambda name: (),
        keeps_logic: bool = False,
    ) -> Analysis:
        """`schema` gives a table's columns in order, or None. `routines` gives the definitions of what it calls.

        `defaults` is (database, schema) or (database,). With `into`, the last bare SELECT creates that table.
        """
        analyses = [self._analysis(steps, schema, defaults, into, routines, keeps_logic) for steps in self._variants]
        analysis = variants.joined(analyses)
        return without_unfilled_names(analysis) if self._has_placeholders or analysis.uses.calls else analysis

    def _analysis(
        self,
        steps: Iterable[Step],
        schema: SchemaLookup,
        defaults: tuple[str, ...],
        into: Table | None,
        routines: DefinitionLookup,
        keeps_logic: bool,
    ) -> Analysis:
        failures: list[Exception] = []

        def columns(table: Table) -> Sequence[str] | None:
            try:
                return schema(table)
            except Exception as error:  # the caller's fault must not pass for a gap in the SQL
                failures.append(error)
                raise

        recorder = Recorder(SqlSession(self._traits, columns, defaults))
        recorder.session.keeps_logic = keeps_logic
        with quietly():
            steps = list(steps) if into else steps  # its last SELECT must be known beforehand
            runner = Runner(recorder, steps, into, routines)
            runner.run(steps)
            runner.finish()
        if failures:
            raise failures[0]
        problems = sorted(recorder.problems, key=lambda each: each.line)
        uses = recorder.session.uses.result()
        required = (
            key for key, has in recorder.has_default.items() if not (has or recorder.is_nullable.get(key, True))
        )
        columns_given = tuple(required), tuple(recorder.inserts)
        return Analysis(
            tuple(recorder.statements), tuple(problems), tuple(runner.calls.index.defined), uses, *columns_given
        )


def parse(text: str, dialect: str) -> Script:
    """Bad SQL raises nothing: it is among the problems of the analysis."""
    traits = traits_of(dialect_named(dialect))
    if len(text) > limits.SCRIPT_CHARACTERS:
        message = f"This script has over {limits.SCRIPT_CHARACTERS:,} characters, so it is left out. Split it."
        return Script([[AnalysisProblem(1, ProblemKind.LIMIT, message)]], traits)
    # A producer may send a file's byte-order mark along with its SQL, and a script may hold half a character.
    text = decode(text.encode(errors="replace"))
    texts = [plain_sql(each, traits, {}) for each in text.split(variants.SEPARATOR)]
    has_placeholders = any(is_unset(each) or "identifier" in each.lower() for each in texts)
    return Script([_steps(each, traits) for each in texts], traits, has_placeholders=has_placeholders)


def _steps(text: str, traits: Traits) -> Iterable[Step]:
    if len(text) > long_scripts.STRETCH_CHARACTERS:
        return long_scripts.LongScript(text, traits)
    with quietly():
        return [*read_script(text, traits), *unread_cells(text)]
