"""UNNEST, FLATTEN, EXPLODE, and the other functions that give rows."""

from collections.abc import Sequence

from sqlglot import exp

from headwater.sql.flows.graph import FILTER, TRANSFORMATION, Flow, fed_by, wrapped
from headwater.sql.flows.relations import (
    Column,
    Item,
    Relation,
    Unlisted,
    opaque,
    relation_of,
    sourceless,
    union_by_name,
)
from headwater.sql.parsing.commands.transfers import topic_locations
from headwater.sql.parsing.parser import table_named
from headwater.sql.parsing.repairs.forms import MODELLED, SCORED
from headwater.sql.queries.built_ins import is_built_in
from headwater.sql.queries.expressions import decide_rows, feed, value_of
from headwater.sql.queries.federated import federated
from headwater.sql.queries.models import model_output
from headwater.sql.queries.scopes import FromItem, Scope
from headwater.sql.queries.stars import fields_of

_FLATTEN = ("seq", "key", "path", "index", "value", "this")
_KNOWN_COLUMNS = {
    **dict.fromkeys(["json_each", "jsonb_each", "json_each_text", "jsonb_each_text", "each"], ("key", "value")),
    **dict.fromkeys(["json_array_elements", "jsonb_array_elements", "string_split"], ("value",)),
    **dict.fromkeys(["json_array_elements_text", "jsonb_array_elements_text"], ("value",)),
    **dict.fromkeys(["split_to_table", "strtok_split_to_table"], ("seq", "index", "value")),
    **dict.fromkeys(["variant_explode", "variant_explode_outer"], ("pos", "key", "value")),
    **dict.fromkeys(["st_dump", "st_dumppoints", "st_dumprings", "st_dumpsegments"], ("path", "geom")),
    "openjson": ("key", "value", "type"),
}
_ONE_COLUMN = frozenset(
    [
        "generate_series",
        "exploding_generate_series",
        "range",
        "generate_subscripts",
        "regexp_split_to_table",
        "regexp_matches",
        "string_to_table",
        "json_object_keys",
        "jsonb_object_keys",
        "jsonb_path_query",
        "generator",
        "sequence",
        "numbers",
        "numbers_mt",
        "st_subdivide",
    ]
)
_RECORDS = frozenset(
    [
        "json_to_record",
        "jsonb_to_record",
        "json_to_recordset",
        "jsonb_to_recordset",
        "json_populate_record",
        "jsonb_populate_record",
        "json_populate_recordset",
        "jsonb_populate_recordset",
        "json_tuple",
        "parse_url_tuple",
        "json_table",
        "xmltable",
        "nodes",
        "openxml",
    ]
)
_FILE_READERS = frozenset(
    [
        "read_csv",
        "read_csv_auto",
        "read_parquet",
        "parquet_scan",
        "read_json",
        "read_json_auto",
        "read_ndjson",
        "read_ndjson_auto",
        "read_xlsx",
        "read_files",
        "delta_scan",
        "iceberg_scan",
        "cloud_files",
        *("s3", "gcs", "url", "file", "hdfs", "deltalake", "iceberg", "openrowset"),
    ]
)


def elements(name: str, element: Flow, others: Sequence[Column] = ()) -> FromItem:
    """An array's elements, where the alias is the element itself."""
    if element.fields or not name:
        return FromItem(name, Relation([*fields_of(element), *others], Flow()), element=element if name else None)
    fields = Unlisted(element.field, is_fields=True, excluded=frozenset([name]))
    return FromItem(name, Relation([Column(name, element), *others], Flow(), fields), element=element)


def unnested(node: exp.Unnest, name: str, names: list[str], scope: Scope) -> FromItem:
    arrays = [wrapped(value_of(each, scope), TRANSFORMATION) for each in node.expressions]
    offset, family = node.args.get("offset"), scope.session.traits.family
    label = offset.name if isinstance(offset, exp.Expr) else "offset" if family == "bigquery" else "ordinality"
    position = [Column(label, fed_by(arrays, TRANSFORMATION))] if offset else []
    if family == "bigquery":
        return elements(names[0].lower() if names else name, arrays[0], position)
    if not names:
        return elements(
            name or "unnest",
            arrays[0],
            [*position, *([Column("unnest", arrays[0])] if family == "duckdb" and name else [])],
        )
    if len(arrays) == 1 and arrays[0].fields and len(arrays[0].fields) == len(names) > 1:
        arrays = list(arrays[0].fields.values())
    elif len(names) != len(arrays) and len(arrays) > 1 and family == "trino":
        unknown = opaque("UNNEST of several maps or arrays of rows")
        return FromItem(name, unknown)
    columns = [Column(each, arrays[min(n, len(arrays) - 1)]) for n, each in enumerate(names)]
    return FromItem(name, Relation([*columns, *position], Flow()))


def generated_columns(call: exp.Expr, names: list[str], scope: Scope) -> list[Item]:
    """The columns of a Spark generator, in the select list or in LATERAL VIEW."""
    if isinstance(call, exp.Stack) and call.this.is_int:
        values = [value_of(each, scope) for each in call.expressions]
        width = len(names) or -(-len(values) // max(1, int(call.this.name)))
        return [Column(names[n] if names else f"col{n}", fed_by(values[n::width])) for n in range(width)]
    is_explode = isinstance(call, exp.Explode | exp.Inline)
    element = wrapped(value_of(call.this if is_explode else call, scope), TRANSFORMATION)
    element.expression = call
    if isinstance(call, exp.Inline):
        fields = Relation(fields_of(element), Flow())
        return fields.renamed(names).items if element.fields or not names else [Column(each, element) for each in names]
    defaults = ["pos", "col"] if isinstance(call, exp.Posexplode) else ["col"]
    return [Column(each, element) for each in names or defaults]


def called(call: exp.Expr | None, name: str, names: list[str], scope: Scope) -> FromItem:
    if call is None:
        return FromItem(name, opaque("ROWS FROM"))
    if isinstance(call, exp.Placeholder | exp.Parameter):
        return FromItem(name, opaque("A table whose name is decided at run time", anywhere=True))
    call = call.this if isinstance(call, exp.Window) else call
    function = call.expression if isinstance(call, exp.Dot) else call
    kind = (
        function.sql_name()
        if isinstance(function, exp.Func) and not isinstance(function, exp.Anonymous)
        else function.name
    ).lower()
    kind = {"open_j_s_o_n": "openjson", "j_s_o_n_table": "json_table", "x_m_l_table": "xmltable"}.get(kind, kind)
    if kind == "table" and len(function.expressions) == 1:
        return _collection(function.expressions[0], name, names, scope)
    place = (
        call.this.find_all(exp.Identifier, bfs=False)
        if isinstance(call, exp.Dot)
        else getattr(call.parent, "parts", [])[:-1]
    )
    qualifiers = [each.name.lower() for each in place]
    if relation := federated(kind, function, qualifiers, scope) or _stored(kind, function, scope):
        return FromItem(name, scope.session.uses.renamed(relation, names))
    if kind.upper() in (SCORED, MODELLED):
        return FromItem(name, model_output(function, scope, keeps_input=kind.upper() == SCORED))
    if kind in _FILE_READERS and (files := _files(function)):
        relations = [scope.session.stored(scope.session.file(file)) for file in files]
        return FromItem(name, (relations[0] if len(files) == 1 else union_by_name(relations)).renamed(names))
    if isinstance(call, exp.Explode) and scope.session.traits.name == "snowflake":
        return FromItem(name, _flattened(call, scope).renamed(names))
    if isinstance(call, exp.Explode | exp.Inline | exp.Stack):
        items = generated_columns(call, names, scope)
        if not names and isinstance(call, exp.Explode):
            items += generated_columns(call, ["key", "value"], scope)
        return FromItem(name, Relation(items, Flow()))
    if kind not in _KNOWN_COLUMNS and kind not in _ONE_COLUMN and kind not in _RECORDS:
        if result := scope.session.follow(function, scope):
            is_one_value = [item.name if isinstance(item, Column) else None for item in result.items] == [""]
            return FromItem(name or kind, result.renamed(names or [_value_name(name or kind, scope)] * is_one_value))
        if is_built_in([*qualifiers, kind], scope.session.traits.family):
            return FromItem(name or kind, _from_arguments(function, scope).renamed(names))
        tables = [each for each in function.iter_expressions() if isinstance(each, exp.Table | exp.Query)]
        is_model = isinstance(function.this, exp.Table) and not isinstance(function, exp.Anonymous) and len(tables) > 1
        rows, is_own = [scope.query(each).rows for each in tables[is_model:]], isinstance(function, exp.Anonymous)
        return FromItem(name, opaque(f"The table function {kind}", rows, anywhere=is_own))
    value = Flow()
    feed(call, TRANSFORMATION, scope, value.feeds)
    declared = [each.name for each in call.find_all(exp.OpenJSONColumnDef, exp.JSONColumnDef, exp.ColumnDef)]
    columns = names or declared or _KNOWN_COLUMNS.get(kind)
    if not columns and kind in _ONE_COLUMN:
        columns = [] if kind == "generator" else [_single_name(kind, name, scope)]
    if columns is None:
        return FromItem(name, Relation([Unlisted(value.field, is_fields=True)], Flow()))
    return FromItem(
        name or kind,
        Relation([Column(each, value) for each in columns], Flow()),
        element=value if len(columns) == 1 and not names else None,
    )


def _value_name(alias: str, scope: Scope) -> str:
    return "column_value" if scope.session.traits.family == "oracle" else alias


def _stored(kind: str, call: exp.Expr, scope: Scope) -> Relation | None:
    """What the functions give that stand for a table, or for an earlier result."""
    session, first = scope.session, next(iter(call.expressions), None)
    if kind == "result_scan":
        is_last = not first or first.sql().lower() in ("-1", "last_query_id()", "last_query_id(-1)")
        return session.last_result if is_last else None
    if kind in ("containstable", "freetexttable") and isinstance(first, exp.Column):
        searched = session.read(table_named([part.name for part in first.parts]))
        return Relation([Column("key", Flow()), Column("rank", Flow())], searched.rows)
    if kind == "reference":  # a Snowflake application's, which its user binds to a table
        return opaque("A table whose name is decided at run time", anywhere=True)
    if kind == "read_kafka":
        given = {
            e.this.name.lower(): e.expression.name
            for e in call.expressions
            if isinstance(e, exp.Kwarg) and e.expression.is_string
        }
        topics = topic_locations(given.get("bootstrapservers", ""), given.get("subscribe", ""))
        if not topics:
            return opaque("A topic whose name or server is decided at run time", anywhere=True)
        return union_by_name([session.stored(session.file(each)) for each in topics])
    if kind == "table_changes" and first and first.is_string:
        return session.read(exp.to_table(first.name, dialect=session.traits.grammar))
    if session.traits.family != "clickhouse" or not first:
        return None
    if kind == "view":
        return scope.query(first)
    if all(isinstance(each, exp.EQ) for each in call.expressions):  # a view with parameters
        schema = call.parent.args.get("db") if call.parent else None
        return session.read(exp.table_(call.name, schema.name if schema else None))
    return None


def _from_arguments(call: exp.Expr, scope: Scope) -> Relation:
    """A built-in function whose columns are not known. Only Oracle's take data, and the others take settings."""
    value = fed_by((value_of(each, scope) for each in call.expressions), TRANSFORMATION)
    if scope.session.traits.family != "oracle" or not value.has_source:
        return sourceless()
    return Relation([Unlisted(value.field, is_fields=True)], Flow())


def _collection(node: exp.Expr, name: str, names: list[str], scope: Scope) -> FromItem:
    """What is inside TABLE()."""
    node = node.this if isinstance(node, exp.Cast) else node
    function = node.expression if isinstance(node, exp.Dot) else node
    is_new = isinstance(node, exp.Anonymous) and scope.session.fields_of_type(exp.table_(node.name, quoted=False))
    if isinstance(function, exp.Func) and not is_new:
        return called(node, name, names, scope)
    value = value_of(node, scope)
    if not (value.fields or value.by_name):
        return FromItem(
            name, Relation([Unlisted(value.field, is_fields=True, is_sourceless=not value.has_source)], Flow())
        )
    # A query of one column may have filled a collection of records or of plain values. Only its use shows which.
    named = (each.name.lower() for each in node.root().find_all(exp.Column))
    is_plain = len(value.fields or ()) == 1 and "column_value" in named
    return FromItem(name, relation_of(value).renamed(names or ["column_value"] * is_plain))


def semantic_query(node: exp.SemanticView, outer: Scope) -> Relation:
    """`orders.revenue` is the view's column revenue, since orders is only one of its logical tables."""
    node = node.copy()
    for column in node.find_all(exp.Column):
        column.set("table", None)
    scope = outer.over(FromItem("", outer.session.read(node.this)))
    chosen = [
        each
        for clause, listed in node.args.items()
        if clause in ("metrics", "dimensions", "facts")
        for each in listed or ()
    ]
    items: list[Item] = [Column(each.alias_or_name, value_of(each, scope)) for each in chosen if not each.is_star]
    decide_rows(scope, FILTER, node.args.get("where"))
    return Relation([*items, *(scope.star if len(items) < len(chosen) else ())], scope.rows)


def _single_name(kind: str, alias: str, scope: Scope) -> str:
    family = scope.session.traits.family
    if family == "postgres" and alias:
        return alias
    return {"spark": "id", "tsql": "value", "clickhouse": "number"}.get(family) or (
        "generate_series" if "series" in kind else kind
    )


def _files(call: exp.Expr) -> list[str]:
    first = next(iter(call.iter_expressions()), None)
    first = first.expression if isinstance(first, exp.Kwarg) else first
    paths = first.expressions if isinstance(first, exp.Array) else [first]
    return [each.name for each in paths if each and (each.is_string or isinstance(each, exp.National))]


def _flattened(call: exp.Explode, scope: Scope) -> Relation:
    arguments = list(call.iter_expressions())
    named = (each.expression for each in arguments if isinstance(each, exp.Kwarg) and each.this.name.lower() == "input")
    element = wrapped(value_of(next(named, arguments[0]), scope), TRANSFORMATION)
    return Relation([Column(name, Flow() if name == "seq" else element) for name in _FLATTEN], Flow())
