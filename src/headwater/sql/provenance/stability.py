"""Works out what of a relation can be computed again, and what would change if it were given fewer rows."""

from sqlglot import exp

from headwater.sql.provenance import clauses
from headwater.sql.provenance.purity import UNSAFE
from headwater.sql.provenance.relations import Instability, Relations, SqlRelation, projections, subqueries


def describe(relation: SqlRelation, relations: Relations) -> SqlRelation:
    """Fills in the fields that follow from its query."""
    query = relation.query
    assert query
    inputs = relations.read_by(query)
    relation.may_gain_rows = any(each.may_gain_rows for each in inputs)
    if isinstance(query, exp.Select):
        _describe_values(relation, query, relations)
        _describe_rows(relation, query, relations)
        return relation
    is_plain = isinstance(query, exp.Union) and not query.args.get("distinct")
    for branch in inputs:
        relation.unknown |= branch.unknown
        relation.unstable |= {name: how for name, how in branch.unstable.items() if not _is_computed(relation, name)}
        relation.doubt = relation.doubt or branch.doubt or (None if is_plain else _first(branch.unknown))
    relation.may_gain_rows |= isinstance(query, exp.Except)
    return relation


def _is_computed(relation: SqlRelation, column: str) -> bool:
    return relation.unstable.get(column) is Instability.COMPUTED


def _first(reasons: dict[str, str]) -> str | None:
    return next(iter(reasons.values()), None)


def _describe_values(relation: SqlRelation, select: exp.Select, relations: Relations) -> None:
    sources, padded, keys = relations.sources(select), clauses.padded_aliases(select), clauses.group_keys(select)
    values = projections(select)
    for name, value in values.items():
        if reason := relations.doubt_in(value, sources):
            relation.unknown[name] = reason
            # An unknown function may be an aggregate, or give several rows.
            if UNSAFE in reason or select.args.get("distinct") or (keys == [] and clauses.has_aggregate(value)):
                relation.doubt = relation.doubt or reason
        read = [(each.table.lower(), each.name.lower()) for each in value.find_all(exp.Column)]
        inherited = {sources[alias].unstable.get(column) for alias, column in read if alias in sources} - {None}
        inherited |= {Instability.PADDED for alias, _ in read if alias in padded}
        if value.find(exp.Select, exp.Window) or clauses.has_aggregate(value):
            relation.unstable[name] = Instability.COMPUTED
        elif inherited:
            keeps_null = all(each in clauses.never_null(value.eq(0)) for each in value.find_all(exp.Column))
            is_padded = keeps_null and inherited == {Instability.PADDED}
            relation.unstable[name] = Instability.PADDED if is_padded else Instability.COMPUTED
        if isinstance(value, exp.Cast):
            relation.types[name] = value.to
        elif isinstance(value, exp.Column) and (source := sources.get(read[0][0])) and read[0][1] in source.types:
            relation.types[name] = source.types[read[0][1]]
    if keys is None and len(sources) == 1 and not select.args.get("joins"):
        ((alias, source),) = sources.items()
        keys = [source.column(name, alias) for name in source.unique_key] if source.unique_key is not None else None
    named = {
        each: name for name, value in values.items() for each in [value, *[value.this] * (type(value) is exp.Cast)]
    }
    if keys is not None and not clauses.has_subtotals(select) and all(key in named for key in keys):
        relation.unique_key = [named[key] for key in keys]


def _describe_rows(relation: SqlRelation, select: exp.Select, relations: Relations) -> None:
    sources = relations.sources(select)
    parts: list[exp.Expr] = [each for each in select.iter_expressions() if each.arg_key != "expressions"]
    parts += clauses.group_keys(select) or []
    relation.doubt = relation.doubt or next(filter(None, (relations.doubt_in(each, sources) for each in parts)), None)
    tests = clauses.conjuncts(select.args.get("where"))
    tests += [each for join in select.args.get("joins") or () for each in clauses.conjuncts(join.args.get("on"))]
    relation.may_gain_rows |= (
        any(map(select.args.get, ["having", "qualify", "limit", "offset"]))
        or bool(clauses.distinct_on(select))
        or any(join.kind == "ANTI" or join.method for join in select.args.get("joins") or ())
        or any(is_fragile(each, select, relations) for each in clauses.conjuncts(select.args.get("where")))
        or any(tests_unstable(each, alias, source) for each in tests for alias, source in sources.items())
    )


def tests_unstable(condition: exp.Expr, alias: str, source: SqlRelation) -> bool:
    """Whether a wrong value of that source could pass the condition."""
    return any(
        how is Instability.COMPUTED or column not in clauses.never_null(condition)
        for column in condition.find_all(exp.Column)
        if column.table.lower() == alias and (how := source.unstable.get(column.name.lower()))
    )


def is_fragile(condition: exp.Expr, select: exp.Expr, relations: Relations) -> bool:
    """Whether a row that fails it could pass if other rows were missing, as with NOT EXISTS."""
    if inner := subqueries(condition):
        is_positive = isinstance(condition, exp.Exists | exp.In) and len(inner) == 1
        return not (is_positive and _only_grows(inner[0], relations))
    padded, sure = clauses.padded_aliases(select), clauses.never_null(condition)
    sure_aliases = {each.table.lower() for each in sure if isinstance(each, exp.Column)}
    return bool(clauses.aliases_in(condition) & padded - sure_aliases)


def _only_grows(select: exp.Select, relations: Relations) -> bool:
    is_plain = clauses.group_keys(select) is None and not (clauses.is_limited(select) or select.find(exp.Window))
    is_plain = is_plain and not (subqueries(select) or clauses.padded_aliases(select) or clauses.distinct_on(select))
    return is_plain and not any(each.unstable or each.may_gain_rows for each in relations.read_by(select))
