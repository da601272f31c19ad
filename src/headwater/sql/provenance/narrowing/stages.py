"""Follows wanted rows back through one SELECT: its LIMIT, its windows, its groups, and then its joins."""

from sqlglot import exp

from headwater.sql.provenance import clauses
from headwater.sql.provenance.matches import Match
from headwater.sql.provenance.narrowing.joins import JoinStage
from headwater.sql.provenance.narrowing.wanted import SHARED, Narrowing, Wanted
from headwater.sql.provenance.relations import Relations, SqlRelation, projections, subqueries


def narrowed(root: SqlRelation, wanted: Wanted, relations: Relations) -> dict[SqlRelation, Wanted]:
    """The rows behind those of the root, for each relation that has any."""
    loose: set[SqlRelation] = set()
    while True:
        narrowing = Narrowing(relations, loose)
        narrowing.ask(root, wanted)
        while taken := narrowing.take():
            relation, rows = taken
            if isinstance(relation.query, exp.Select):
                values = projections(relation.query)
                conditions = [clauses.substituted(each, values) for each in rows.conditions]
                outputs = [value for name, value in values.items() if name in rows.columns]
                SelectStages(narrowing, relation, relation.query, rows.caveats).follow(conditions, outputs)
            elif relation.query:
                narrowing.through_set_operation(relation, relation.query, rows)
            else:
                narrowing.through_table(relation, rows)
        if narrowing.found_loose <= loose:
            return narrowing.wanted
        loose = loose | narrowing.found_loose
        for relation in sorted(narrowing.wanted, key=lambda each: each.number):
            if not relation.origins and not loose.isdisjoint(relations.inputs(relation)):
                loose.add(relation)


class SelectStages:
    def __init__(self, narrowing: Narrowing, owner: SqlRelation, select: exp.Select, caveats: set[str]) -> None:
        """The SELECT is the owner's query, or one of its subqueries."""
        self._narrowing, self._owner, self._select, self._caveats = narrowing, owner, select, set(caveats)
        self._sources = narrowing.relations.sources(select)
        parts = [
            each for each in select.iter_expressions() if each.arg_key in ("from_", "joins", "where", "group", "having")
        ]
        self._doubt = next(filter(None, map(self._doubt_in, parts + (clauses.group_keys(select) or []))), None)

    def follow(self, conditions: list[exp.Expr], outputs: list[exp.Expr]) -> None:
        """Both are in terms of the SELECT's sources."""
        select = self._select
        if select.args.get("distinct") and not clauses.distinct_on(select):
            outputs = [each.unalias() for each in select.expressions]
        conditions = [part for each in conditions for part in clauses.conjuncts(each)]
        conditions += clauses.conjuncts(select.args.get("qualify"))
        others = [part for name in ("order", "distinct", "having", "group") if (part := select.args.get(name))]
        needed = [*outputs, *conditions, *others, *(clauses.group_keys(select) or [])]
        conditions = self._before_windows(self._before_limit(self._runnable(conditions)), needed)
        conditions = self._before_groups(conditions)
        JoinStage(self._narrowing, self._owner, select, self._caveats, self._follow_subquery).follow(conditions, needed)

    def _follow_subquery(
        self, select: exp.Select, conditions: list[exp.Expr], outputs: list[exp.Expr], caveats: set[str]
    ) -> None:
        SelectStages(self._narrowing, self._owner, select, caveats).follow(conditions, outputs)

    def _doubt_in(self, tree: exp.Expr) -> str | None:
        return self._narrowing.relations.doubt_in(tree, self._sources)

    def _runnable(self, conditions: list[exp.Expr]) -> list[exp.Expr]:
        doubts = [self._doubt_in(each) for each in conditions]
        for doubt in filter(None, doubts):
            self._widen(doubt)
        return [each for each, doubt in zip(conditions, doubts, strict=True) if not doubt]

    def _widen(self, caveat: str | None) -> None:
        self._caveats.update(filter(None, [caveat]))
        self._narrowing.found_loose.add(self._owner)

    def _has_loose_keys(self, keys: list[exp.Expr]) -> bool:
        """Whether rows that nobody asked for could make up other groups, which would be incomplete."""
        aliases = _tables_of(keys)
        if not aliases or aliases & clauses.padded_aliases(self._select) or not aliases <= self._sources.keys():
            aliases = set(self._sources)
        return any(self._narrowing.is_loose(self._sources[alias]) for alias in aliases)

    def _before_limit(self, conditions: list[exp.Expr]) -> list[exp.Expr]:
        select = self._select
        if not clauses.is_limited(select):
            return conditions
        limit, order, keys = select.args.get("limit"), select.args.get("order"), clauses.group_keys(select)
        count = limit and (limit.args.get("expression") or limit.args.get("count"))
        options = limit and limit.args.get("limit_options")
        is_plain = order and count and count.is_int and not (options and options.args.get("percent"))
        is_plain = is_plain and not (any(map(select.args.get, ["offset", "distinct"])) or clauses.windows([select]))
        if keys is None and order:
            keys = [each.this for each in order.expressions]
        if not (is_plain and order and count and keys) or clauses.has_subtotals(select) or self._has_loose_keys(keys):
            self._widen("Which rows a LIMIT keeps depends on all the others.")
            return []
        if doubt := self._doubt or self._doubt_in(order) or (SHARED if any(map(subqueries, keys)) else None):
            self._widen(doubt)
            return []
        # RANK keeps all the rows that tie for the last place, since any of them may have been chosen.
        rank = exp.Window(this=exp.Rank(), order=order.copy(), over="OVER")
        is_top = exp.LTE(this=rank, expression=count.copy())
        free = [key for key in keys if not clauses.is_pinned(key, conditions)]
        if len(_tables_of(free)) <= 1 or (not conditions and clauses.group_keys(select) is None):
            return [*conditions, self._matching(keys, [], [*conditions, is_top], "top")]
        # The pairs that nobody asked for must be whole groups, and find all the places taken.
        self._widen("A LIMIT ranks the rows of several tables, so every pairing of the top ones is given.")
        own = ([key for key in keys if clauses.aliases_in(key) == {alias}] for alias in sorted(_tables_of(keys)))
        return [self._matching(each, [], [is_top], "top") for each in own if each]

    def _before_windows(self, conditions: list[exp.Expr], needed: list[exp.Expr]) -> list[exp.Expr]:
        windows, firsts = clauses.windows(needed), clauses.distinct_on(self._select)
        partitions = [each.args.get("partition_by") or [] for each in windows] + [firsts] * bool(firsts)
        if not partitions:
            return conditions
        keys = [key for key in partitions[0] if all(key in each for each in partitions) and not subqueries(key)]
        is_whole = not firsts and all(not each.args.get("order") and not each.args.get("spec") for each in windows)
        is_exact = is_whole and all(len(each) == len(keys) for each in partitions)
        self._widen(None if is_exact else "All the rows of a window's partition are given.")
        direct = [each for each in conditions if clauses.is_function_of(each, keys)]
        late = [each for each in conditions if each not in direct]
        keys = [key for key in keys if not clauses.is_pinned(key, direct)]
        if not (late and keys):
            return direct
        is_fragile = firsts or any(each.find(exp.Window, exp.Select, exp.AggFunc) for each in late)
        is_loose = self._has_loose_keys(keys) or len(_tables_of(keys)) > 1
        is_unstable = clauses.padded_aliases(self._select) or any(
            e.unstable or e.may_gain_rows for e in self._sources.values()
        )
        doubt = self._doubt or next(filter(None, map(self._doubt_in, keys)), None)
        if doubt or (is_loose and (is_fragile or is_unstable)):
            self._widen(doubt or SHARED)
            return direct
        return [*direct, self._matching(keys, [], conditions, "partitions")]

    def _before_groups(self, conditions: list[exp.Expr]) -> list[exp.Expr]:
        keys = clauses.group_keys(self._select)
        if keys is None:
            return conditions
        conditions = conditions + self._runnable(clauses.conjuncts(self._select.args.get("having")))
        direct = [each for each in conditions if not clauses.has_aggregate(each)]
        if clauses.has_subtotals(self._select):
            direct = [each for each in direct if _excludes_subtotals(each)]
            self._widen("The rows of subtotals are not told apart." if len(direct) < len(conditions) else None)
            return direct
        late = [each for each in conditions if each not in direct]
        keys = [key for key in keys if not clauses.is_pinned(key, direct)]
        if not (late and keys):
            return direct
        if self._doubt or len(_tables_of(keys)) > 1 or self._has_loose_keys(keys) or any(map(subqueries, keys)):
            self._widen(self._doubt or SHARED)
            return direct
        return [*direct, self._matching(keys, direct, late, "groups")]

    def _matching(self, keys: list[exp.Expr], before: list[exp.Expr], after: list[exp.Expr], label: str) -> exp.Expr:
        """That the keys are those of an output row which passes the conditions `after`."""
        narrowing, select = self._narrowing, self._select.copy()
        for part in ("order", "limit", "offset", "distinct", "qualify"):
            select.set(part, None)
        if group := clauses.group_keys(self._select):
            select.set("group", self._select.args["group"].copy() if clauses.has_subtotals(select) else None)
            select = select if select.args.get("group") else select.group_by(*(key.copy() for key in group))
        select = select.where(*before) if before else select
        passes = exp.case().when(clauses.all_of(after), "1").else_("0")
        judged = narrowing.helper(select, [*keys, passes], self._owner, "judged")
        *columns, verdict = map(judged.column, judged.columns)
        found = narrowing.helper(
            exp.Select().from_(judged.reference()).where(verdict.eq(1)), columns, self._owner, label
        )
        return Match(found.name, list(found.columns), [False] * len(keys)).of(keys)


def _tables_of(keys: list[exp.Expr]) -> set[str]:
    """With several, their listed rows can pair up again into rows and groups that nobody asked for."""
    return {alias for key in keys for alias in clauses.aliases_in(key)}


def _excludes_subtotals(condition: exp.Expr) -> bool:
    """A subtotal has NULL in the place of a key."""
    sure = clauses.never_null(condition)
    return all(column in sure for column in condition.find_all(exp.Column))
