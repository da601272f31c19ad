"""T-SQL's OUTPUT INTO, which sends the rows that a write changes on to a second table."""

from sqlglot import exp

from headwater.sql.flows.graph import Flow, either
from headwater.sql.flows.recorder import Recorder
from headwater.sql.flows.relations import Column, Relation
from headwater.sql.gaps import unsupported
from headwater.sql.parsing.steps import OutputInto
from headwater.sql.queries.resolver import projected_items
from headwater.sql.queries.scopes import FromItem, Scope
from headwater.sql.statements.writes import insert, write


def output_into(step: OutputInto, outer: Scope, recorder: Recorder) -> None:
    """`deleted` has the changed rows as they were, and `inserted` has them as they are written."""
    session = outer.session
    before = session.state.copy()
    touched = write(step.write, outer, recorder)
    if not touched.table:
        raise unsupported("OUTPUT INTO")
    old = before.temporaries.get(session.temporary_key(touched.table)) or session.read(touched.table)
    columns = Relation([*touched.written], Flow()).columns
    new = {
        each.name.lower(): either([c.flow for c in columns if c.name.lower() == each.name.lower()]) for each in columns
    }
    items = [Column(e.name, new.pop(e.name.lower(), e.flow)) if isinstance(e, Column) else e for e in old.items]
    scope = outer.inner()
    scope.sources = [
        FromItem("inserted", Relation([*items, *map(Column, new, new.values())], Flow(), old.stored), is_hidden=True),
        FromItem("deleted", old, is_hidden=True),
        *touched.sources,
    ]
    values = Relation(projected_items(step.values, scope), touched.rows.rows)
    insert(exp.Insert(this=step.target.copy()), outer, recorder, values)
