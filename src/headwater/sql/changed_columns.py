"""Which output columns an edit of SQL can have changed."""

from sqlglot import exp

from headwater.model.health import code
from headwater.sql.dialects import Traits, dialect_or_generic, traits_of
from headwater.sql.gaps import StatementError
from headwater.sql.parsing.parser import parse_tree, quietly
from headwater.sql.parsing.tokens import Tokens, tokenise
from headwater.sql.text.client import plain_sql

_LONGEST = 100_000
_FALLBACK_DIALECTS = ("bigquery", "postgres", "snowflake", "spark", "tsql")

_Outputs = list[tuple[str, exp.Expr]]


def changed_columns(before: str, after: str, dialect: str | None) -> set[str] | None:
    """Their names in lower case. None if the edit may change the rows, or can't be followed, so that any may differ."""
    if max(len(before), len(after)) > _LONGEST:
        return None
    for name in [dialect_or_generic(dialect)] if dialect else ["ansi", *_FALLBACK_DIALECTS]:
        try:
            with quietly():
                return _compared(*(_Script(text, traits_of(name)) for text in (before, after)))
        except (StatementError, RecursionError):
            continue
    return None


class _Script:
    """Statements, parted into the expressions that make columns and the frame around those."""

    def __init__(self, text: str, traits: Traits) -> None:
        self.frame = [parse_tree(each, traits) for each in _statements(text, traits)]
        self.lists: list[_Outputs] = []
        self.row_deciding: set[str] = set()
        """Columns that choose or group rows without being named for it."""
        self.is_followed = True
        for tree in self.frame:
            owners = [node for node in tree.find_all(exp.Select, exp.Update) if not _is_inside_a_value(node)]
            named = [(node, self._outputs(node)) for node in owners]
            for node, outputs in named:
                self.lists.append(outputs)
                node.set("expressions", [])
            if isinstance(tree, exp.Insert | exp.Create) and isinstance(tree.this, exp.Schema) and tree.expression:
                tree.this.set("expressions", [])
        self.row_deciding |= {name for tree in self.frame for name in _names_in(tree)}

    def _outputs(self, node: exp.Expr) -> _Outputs:
        if isinstance(node, exp.Update):
            return [(each.this.name.lower(), each.expression or each) for each in node.expressions]
        own = [each.alias_or_name.lower() for each in node.expressions]
        names = _given_names(node) or own
        if len(names) != len(own):
            self.is_followed, names = False, own
        group, ordinals = node.args.get("group"), list[exp.Expr]()
        for clause in filter(None, [group, node.args.get("order")]):
            ordinals += [each.this if isinstance(each, exp.Ordered) else each for each in clause.expressions]
        places = {int(each.name) - 1 for each in ordinals if isinstance(each, exp.Literal) and each.is_int}
        union = node.find_ancestor(exp.SetOperation)
        is_distinct = node.args.get("distinct") or (union and (union.args.get("distinct") or union.key != "union"))
        for place, (name, each) in enumerate(zip(names, node.expressions, strict=True)):
            is_aggregate = bool(each.find(exp.AggFunc))
            groups = not is_aggregate and group and group.args.get("all")
            if (each.is_star and (is_distinct or union or group)) or _takes_whole_rows(each, node):
                self.is_followed = False
            if is_distinct or groups or place in places or each.find(exp.UDTF, exp.GenerateSeries):
                self.row_deciding.add(name)
            if own[place] != name and any(own[place] in _names_in(c) for c in (group, node.args.get("order")) if c):
                self.row_deciding.add(name)
        return [(name, each.unalias()) for name, each in zip(names, node.expressions, strict=True)]


def _statements(text: str, traits: Traits) -> list[Tokens]:
    found = []
    for tokens in tokenise(plain_sql(text, traits, {}), traits):
        if not isinstance(tokens, Tokens):
            raise StatementError(tokens.kind, tokens.message)
        found += tokens.split(";")
    return found


def _is_inside_a_value(node: exp.Expr) -> bool:
    """A subquery in a column's expression is part of that, and one in a condition is part of the frame."""
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.Select | exp.Update) and node.arg_key not in ("from_", "joins", "with_"):
            return True
        if isinstance(parent, exp.Join) and node.arg_key != "this":
            return True
        if isinstance(parent, exp.Merge | exp.Delete) and node.arg_key not in ("using", "with_", "whens"):
            return True
        node = parent
    return False


def _takes_whole_rows(value: exp.Expr, select: exp.Expr) -> bool:
    """As `to_json(t)` and `hash(*)` do."""
    if not value.is_star and any(not isinstance(star.parent, exp.Count) for star in value.find_all(exp.Star)):
        return True
    tables = {each.alias_or_name.lower() for each in select.find_all(exp.Table, exp.Subquery)}
    return any(not column.table and column.name.lower() in tables for column in value.find_all(exp.Column))


def _given_names(select: exp.Expr) -> list[str] | None:
    """Where columns are named by their place: in a column list, or by the first branch of a union."""
    node, first = select, select
    while isinstance(node.parent, exp.SetOperation) or (
        isinstance(node.parent, exp.Subquery) and not node.parent.alias
    ):
        node = first = node.parent
    parent = node.parent
    if isinstance(parent, exp.Insert | exp.Create) and isinstance(parent.this, exp.Schema):
        return [each.name.lower() for each in parent.this.expressions]
    if isinstance(parent, exp.CTE | exp.Subquery) and parent.alias_column_names:
        return [name.lower() for name in parent.alias_column_names]
    return [name.lower() for name in first.named_selects] if isinstance(first, exp.SetOperation) else None


def _names_in(node: exp.Expr) -> set[str]:
    names = {part.name.lower() for column in node.find_all(exp.Column) for part in column.parts}
    return names | {each.name.lower() for join in node.find_all(exp.Join) for each in join.args.get("using") or ()}


def _compared(old: _Script, new: _Script) -> set[str] | None:
    is_natural = any(join.method for tree in new.frame for join in tree.find_all(exp.Join))
    if is_natural or not (old.is_followed and new.is_followed) or len(old.lists) != len(new.lists):
        return None
    if list(map(_essence, old.frame)) != list(map(_essence, new.frame)):
        return None
    changed: set[str] = set()
    for before, after in zip(old.lists, new.lists, strict=True):
        was, now = ({name: _essence(each) for name, each in side} for side in (before, after))
        is_moved = [name for name in was if name in now] != [name for name in now if name in was]
        if is_moved or ((len(was) < len(before) or len(now) < len(after)) and before != after):
            return None
        changed.update(name for name in was.keys() | now.keys() if was.get(name) != now.get(name))
    uses = [(name, _names_in(each)) for outputs in old.lists + new.lists for name, each in outputs]
    while reached := {name for name, used in uses if used & changed} - changed:
        changed |= reached
    is_unnamed = any(not name.isidentifier() for name in changed)
    return None if is_unnamed or changed & (old.row_deciding | new.row_deciding) else changed


def _essence(node: exp.Expr) -> str:
    return code.essence(node.sql(comments=False))
