"""Follows wanted rows back through a SELECT's FROM, its WHERE and its subqueries, to each of its sources."""

from collections.abc import Callable

from sqlglot import exp

from headwater.sql.provenance import clauses
from headwater.sql.provenance.matches import Match
from headwater.sql.provenance.narrowing.wanted import MOST_NODES, SHARED, Narrowing, Wanted, set_outputs
from headwater.sql.provenance.relations import Instability, SqlRelation, alias_of, from_items, subqueries
from headwater.sql.provenance.stability import is_fragile, tests_unstable

FollowSubquery = Callable[[exp.Select, list[exp.Expr], list[exp.Expr], set[str]], None]

_OUTER = "hw_outer"


class JoinStage:
    """Each source gets the conditions on its own columns. Its other tested columns must match a joined row."""

    def __init__(
        self, narrowing: Narrowing, owner: SqlRelation, select: exp.Select, caveats: set[str], follow: FollowSubquery
    ) -> None:
        self._narrowing, self._relations, self._owner = narrowing, narrowing.relations, owner
        self._select, self._caveats, self._follow = select, caveats, follow
        self._sources = self._relations.sources(select)
        self._aliases = list(map(alias_of, from_items(select)))
        self._joins: list[exp.Join] = select.args.get("joins") or []
        self._is_any_loose = any(map(narrowing.is_loose, self._sources.values()))
        self._keys: list[exp.Expr] = []
        self._joined: SqlRelation | None = None

    def follow(self, passed: list[exp.Expr], needed: list[exp.Expr]) -> None:
        """`needed` has the other expressions that matter, which may hold subqueries."""
        own = clauses.conjuncts(self._select.args.get("where"))
        if any(len(clauses.aliases_in(each) - {_OUTER}) > 1 for each in passed):
            self._narrowing.found_loose.add(self._owner)
        obstacle = self._obstacle()
        if obstacle:
            self._widen(obstacle)
        conditions = [each for each in passed + own if self._is_usable(each, has_join=not obstacle)]
        if not obstacle:
            self._joined = self._narrowing.helper(self._rows().where(*conditions), [], self._owner, "joined")
        in_joins = [each for join in self._joins for each in clauses.conjuncts(join.args.get("on"))]
        in_joins += [each for each in from_items(self._select) if not isinstance(each, exp.Table)]
        in_joins += [join.args["match_condition"] for join in self._joins if join.args.get("match_condition")]
        for alias, source in self._sources.items():
            columns = clauses.columns_of(alias, [*needed, *passed, *own, *in_joins])
            found = self._conditions_for(alias, source, conditions, in_joins)
            self._narrowing.ask(source, Wanted(found, columns, set(self._caveats)))
        for tree in dict.fromkeys([*own, *needed]):
            for inner in subqueries(exp.Paren(this=tree.copy())):
                self._follow_subquery(inner, is_kept=tree in conditions)
        for inner in (inner for each in in_joins for inner in subqueries(each)):
            self._narrowing.ask_for_all(inner, self._caveats | {"A subquery in a join's condition is not narrowed."})
        if self._joined:
            set_outputs(self._joined, self._keys)

    def _rows(self) -> exp.Select:
        rows = exp.Select(joins=[each.copy() for each in self._joins])
        rows.set("from_", self._select.args["from_"].copy() if self._aliases else None)
        return rows

    def _widen(self, caveat: str) -> None:
        self._caveats.add(caveat)
        self._narrowing.found_loose.add(self._owner)

    def _obstacle(self) -> str | None:
        """Why the joined rows can't be relied on."""
        if doubt := self._relations.doubt_in(self._rows(), self._sources):
            return doubt
        for join in self._joins:
            on = join.args.get("on")
            if join.method or join.kind in ("SEMI", "ANTI"):
                return f"The rows of a {join.method or join.kind} JOIN are not narrowed."
            tests = clauses.conjuncts(on) if self._is_any_loose else []
            if any(subqueries(each) or (len(self._joins) > 1 and _accepts_null(each)) for each in tests):
                return SHARED
        return None

    def _is_usable(self, condition: exp.Expr, *, has_join: bool) -> bool:
        if doubt := self._relations.doubt_in(condition, self._sources):
            self._widen(doubt)
            return False
        if not is_fragile(condition, self._select, self._relations):
            return True
        aliases = clauses.aliases_in(condition)
        if subqueries(condition) and aliases and not aliases & clauses.padded_aliases(self._select):
            is_loose = len(aliases) > 1 or any(
                self._narrowing.is_loose(self._sources[a]) for a in aliases & {*self._sources}
            )
        else:
            is_loose = self._is_any_loose or any(len(clauses.aliases_in(each)) > 2 for each in self._joins if each.side)
        if is_loose or not has_join:
            self._widen(SHARED)
        return has_join and not is_loose

    def _conditions_for(
        self, alias: str, source: SqlRelation, conditions: list[exp.Expr], in_joins: list[exp.Expr]
    ) -> list[exp.Expr]:
        place = self._aliases.index(alias)
        facts = list(conditions)
        for at, join in enumerate(self._joins, 1):
            if at == place and (join.method or join.kind in ("SEMI", "ANTI")):
                return []
            is_inner = not (join.side or join.method or join.kind == "ANTI")
            if (is_inner and at >= place) or (join.side == "LEFT" and at == place):
                tests = clauses.conjuncts(join.args.get("on"))
                facts += [each for each in tests if not self._relations.doubt_in(each, self._sources)]
        local = [each for each in facts if clauses.aliases_in(each) <= {alias} and not each.find(exp.Select)]
        local = [each for each in local if sum(1 for _ in each.walk()) <= MOST_NODES]
        found = [clauses.without_aliases(each) for each in local]
        others = [each for each in conditions + in_joins if each not in local]
        keeps_all = place == 0 and all(join.side == "LEFT" for join in self._joins)
        if not self._joined or (keeps_all and all(each in local for each in conditions)):
            return found
        if self._narrowing.is_loose(source) and (
            source.may_gain_rows or any(tests_unstable(each, alias, source) for each in others)
        ):
            self._widen(SHARED)
            return found
        names = sorted(clauses.columns_of(alias, others))
        # A sum of floats may come out differently each time, so a group is known by its key.
        if source.unique_key is not None and any(source.unstable.get(each) is Instability.COMPUTED for each in names):
            names = source.unique_key
        sure = [each for fact in facts for each in clauses.never_null(fact)]
        keys = [source.column(name, alias) for name in names]
        match = Match(self._joined.name, list(map(self._key, keys)), [key in sure for key in keys])
        return [*found, match.of(map(source.column, names))]

    def _key(self, value: exp.Expr) -> str:
        """Its column among the joined rows."""
        if value not in self._keys:
            self._keys.append(value)
        return f"hw_{self._keys.index(value) + 1}"

    def _follow_subquery(self, inner: exp.Select, *, is_kept: bool) -> None:
        """`is_kept` says that all the joined rows pass the condition which holds the subquery."""
        test = inner.parent.parent if isinstance(inner.parent, exp.Subquery) else inner.parent
        outputs = [] if isinstance(test, exp.Exists) else [each.unalias() for each in inner.expressions]
        conditions = self._membership(test, outputs, is_kept=is_kept) if isinstance(test, exp.In) else []
        outer = clauses.aliases_in(inner)
        if not outer:
            self._follow(inner, conditions, outputs, self._caveats)
            return
        joins = [*(inner.args.get("joins") or ()), *from_items(inner)[:1]]
        is_plain = inner.args.get("from_") and not any(outer & clauses.aliases_in(each) for each in joins)
        if not (self._joined and is_plain):
            self._narrowing.ask_for_all(inner, self._caveats | {"A correlated subquery is not narrowed."})
            return
        # Joined to the outer rows, it is no longer correlated.
        columns = [each for each in inner.find_all(exp.Column) if each.table.lower() in outer]
        names = list(dict.fromkeys(self._key(each.copy()) for each in columns))
        rows = exp.Select(distinct=exp.Distinct()).from_(self._joined.reference())
        given = self._narrowing.helper(rows, map(exp.column, names), self._owner, "outer")
        for column in columns:
            column.replace(given.column(f"hw_{names.index(self._key(column.copy())) + 1}", _OUTER))
        is_cut = any(map(inner.args.get, ["limit", "offset", "having", "qualify"]))
        caveats = self._caveats | ({"A correlated subquery is narrowed only by its WHERE."} if is_cut else set())
        needed = list[exp.Expr](
            each for each in inner.iter_expressions() if each.arg_key not in ("from_", "joins", "where")
        )
        inner.append("joins", exp.Join(this=given.reference(_OUTER)))
        is_simple = not is_cut and clauses.group_keys(inner) is None and not clauses.windows([inner])
        conditions = [] if not is_simple or any(outer & clauses.aliases_in(each) for each in conditions) else conditions
        JoinStage(self._narrowing, self._owner, inner, caveats, self._follow).follow(conditions, needed)

    def _membership(self, test: exp.In, outputs: list[exp.Expr], *, is_kept: bool) -> list[exp.Expr]:
        """Of the rows of `x IN (SELECT …)`, only those that equal some x matter, if no NULL among them does."""
        values = test.this.expressions if isinstance(test.this, exp.Tuple) else [test.this]
        above = test.parent.parent if isinstance(test.parent, exp.Not) and is_kept else test.parent
        is_plain = not test.this.find(exp.Select, exp.AggFunc, exp.Window) and len(values) == len(outputs)
        if not (self._joined and is_plain and isinstance(above, exp.Paren) and above.parent is None and is_kept):
            self._caveats = self._caveats | {"All the rows of a subquery after IN are given."}
            return []
        return [Match(self._joined.name, [self._key(each.copy()) for each in values], [True] * len(values)).of(outputs)]


def _accepts_null(condition: exp.Expr) -> bool:
    return not clauses.never_null(condition)
