"""Maps each public name of pandas to its lineage rule."""

# ruff: noqa: SLF001 - pandas doesn't publish its indexers' classes

import sys
from functools import partial
from typing import Any

from headwater.tracking import tags
from headwater.tracking.adapters.pandas import (
    assignment,
    callbacks,
    combining,
    files,
    groups,
    queries,
    reshaping,
    selection,
    shortcuts,
    values,
)
from headwater.tracking.adapters.pandas.views import (
    adopt,
    columns_of,
    exported,
    names_of,
    note_subject,
    types,
    unfollowed,
)
from headwater.tracking.capture import conversions
from headwater.tracking.capture.calls import Call, Rule
from headwater.tracking.capture.patching import by_name, patch
from headwater.tracking.capture.wrappers import getter_of, mutator_of, quick_wrapper_of
from headwater.tracking.script import rows

COMPOSED = "composed"
"""pandas writes it with other public operations, which are followed."""
NO_DATA = "no data"
"""It gives labels, sizes, types or a picture."""

_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "divmod"]
_OPERATORS = " ".join(
    [f"__{side}{name}__" for name in _ARITHMETIC for side in ("", "r", "i")]
    + [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "round")]
)
_REDUCTIONS = "all any count kurt kurtosis max mean median min nunique prod product quantile sem skew std sum var"

DATA = by_name(
    {
        selection.kept: "copy head tail take repeat filter select_dtypes infer_objects convert_dtypes set_flags "
        "asfreq to_period to_timestamp tz_convert tz_localize",
        selection.by_index: "drop sort_index truncate at_time between_time first last",
        selection.reindexed: "reindex reindex_like",
        selection.sorted_by: "sort_values nlargest nsmallest",
        selection.filtered_by: "dropna drop_duplicates sample",
        selection.relabelled: "rename rename_axis add_prefix add_suffix set_axis",
        selection.axis_set: "_set_axis",
        selection.levels_moved: "droplevel swaplevel reorder_levels",
        selection.index_set: "set_index",
        selection.index_reset: "reset_index",
        selection.cross_section: "xs",
        selection.squeezed: "squeeze asof",
        selection.to_frame: "to_frame",
        selection.aligned: "align",
        selection.to_plain: "values array to_numpy tolist to_list to_dict to_records itertuples item ravel __array__",
        values.operator: _OPERATORS,
        values.universal: "__array_ufunc__",
        values.computed: "abs add sub subtract mul multiply div divide truediv floordiv mod pow divmod radd rsub rmul "
        "rdiv rtruediv rfloordiv rmod rpow rdivmod eq ne lt le gt ge astype round clip fillna ffill bfill pad backfill "
        "interpolate replace isna isnull notna notnull isin between combine combine_first shift diff pct_change rank "
        "cumsum cumprod cummax cummin argsort factorize searchsorted view",
        values.masked: "where mask",
        values.cases: "case_when",
        values.reduced: f"{_REDUCTIONS} describe mode autocorr argmax argmin",
        values.position_of: "idxmax idxmin first_valid_index last_valid_index",
        values.duplicated: "duplicated",
        values.distinct: "unique",
        values.pairwise: "corr cov corrwith dot __matmul__",
        values.mapped: "map applymap",
        values.applied: "apply",
        values.summarised: "agg aggregate transform",
        queries.queried: "query",
        queries.evaluated: "eval",
        assignment.made: "__init__ from_dict from_records from_arrow",
        assignment.item_set: "__setitem__",
        assignment.inserted: "insert isetitem",
        assignment.deleted: "__delitem__",
        assignment.popped: "pop",
        assignment.updated: "update",
        combining.merged: "merge",
        combining.joined: "join",
        combining.compared: "compare",
        reshaping.pivoted: "pivot pivot_table",
        reshaping.melted: "melt",
        reshaping.stacked: "stack",
        reshaping.unstacked: "unstack",
        reshaping.transposed: "T transpose",
        reshaping.exploded: "explode",
        reshaping.value_counts: "value_counts",
        groups.grouped: "groupby",
        groups.resampled: "resample",
        groups.windowed: "rolling expanding ewm",
        groups.rows_iterated: "iterrows items",
        files.write: "to_csv to_parquet to_json to_excel to_feather to_orc to_pickle to_stata to_xml to_hdf to_html "
        "to_latex to_markdown to_string",
        files.to_sql: "to_sql",
        unfollowed: "to_xarray to_iceberg swapaxes",
        COMPOSED: "to_gbq assign select pipe get loc iloc at iat str dt cat list struct sparse index",
        NO_DATA: "attrs axes bool boxplot columns dtype dtypes empty equals flags hasnans hist info is_unique keys "
        "is_monotonic_decreasing is_monotonic_increasing memory_usage name nbytes ndim plot shape size style "
        "to_clipboard",
    }
)
GROUPS = by_name(
    {
        groups.reduced: f"{_REDUCTIONS} agg aggregate first last size describe ohlc idxmax idxmin unique",
        groups.transformed: "transform cumsum cumprod cummax cummin cumcount ngroup rank shift diff pct_change ffill "
        "bfill fillna interpolate nearest asfreq",
        groups.picked: "head tail sample take filter get_group nlargest nsmallest",
        groups.selector_made: "nth",
        groups.paired: "corr cov corrwith",
        groups.counted: "value_counts",
        groups.applied: "apply",
        groups.narrowed: "__getitem__",
        groups.iterated: "__iter__",
        groups.resampled: "resample",
        groups.windowed: "rolling expanding ewm",
        groups.keys_left: "groups indices ngroups __len__",
        COMPOSED: "pipe",
        NO_DATA: "boxplot dtype dtypes exclusions grouper hist is_monotonic_decreasing is_monotonic_increasing keys "
        "level ndim obj plot",
    }
)
WINDOWS = by_name(
    {
        groups.transformed: f"{_REDUCTIONS} agg aggregate apply first last rank",
        groups.paired: "corr cov",
        groups.narrowed: "__getitem__",
        unfollowed: "online",
        COMPOSED: "pipe",
        NO_DATA: "exclusions ndim",
    }
)
FUNCTIONS = by_name(
    {
        files.read: "read_csv read_table read_fwf read_parquet read_json read_excel read_feather read_orc read_pickle "
        "read_stata read_sas read_spss read_xml read_html read_hdf",
        files.read_sql: "read_sql read_sql_query read_sql_table",
        files.write: "to_pickle",
        files.unnamed: "read_clipboard read_iceberg",
        combining.merged: "merge merge_asof merge_ordered",
        combining.concatenated: "concat",
        values.converted: "to_datetime to_numeric to_timedelta cut qcut isna isnull notna notnull factorize "
        "unique array",
        reshaping.pivoted: "pivot pivot_table",
        reshaping.crossed: "crosstab",
        reshaping.melted: "melt",
        reshaping.lengthened: "wide_to_long lreshape",
        reshaping.dummies: "get_dummies from_dummies",
        reshaping.normalised: "json_normalize",
        reshaping.value_counts: "value_counts",
        unfollowed: "eval",
        COMPOSED: "col read_gbq",
        NO_DATA: "bdate_range date_range describe_option get_option infer_freq interval_range option_context "
        "period_range reset_option set_eng_float_format set_option show_versions test timedelta_range",
    }
)
INDEXES = by_name(
    {
        values.operator: _OPERATORS,
        values.universal: "__array_ufunc__",
        values.computed: "astype isin isna notna fillna duplicated union intersection difference append strftime "
        "normalize floor ceil round to_period to_timestamp tz_convert tz_localize day_name month_name isocalendar "
        "year quarter month week day dayofweek day_of_week weekday dayofyear hour minute second date time days "
        "total_seconds start_time end_time shift",
        values.mapped: "map",
        values.distinct: "unique sort_values drop_duplicates dropna rename",
        values.reduced: "min max nunique",
        selection.level_values: "get_level_values",
        selection.to_frame: "to_frame to_series",
        selection.to_plain: "tolist to_list to_numpy __iter__",
    }
)

_NOTED_FIRST: dict[Any, Rule] = {
    values.mapped: values.note_applied,
    values.applied: values.note_applied,
    values.summarised: values.note_applied,
    values.cases: lambda call: callbacks.replace_functions(call, lambda f: callbacks.watched(call, f, None)),
    assignment.made: assignment.note_data,
    combining.concatenated: assignment.note_data,
    files.read_sql: files.note_query,
    files.to_sql: files.note_load,
    groups.reduced: groups.note_functions,
    groups.transformed: groups.note_functions,
    groups.picked: groups.note_functions,
    groups.applied: groups.note_functions,
}
_SHORTCUTS: dict[Any, Any] = {values.operator: shortcuts.operator, values.reduced: shortcuts.reduction}
_ALWAYS_IN_PLACE = ("__setitem__", "__delitem__", "insert", "isetitem", "pop", "update")
_CAN_BE_IN_PLACE = frozenset(
    """drop sort_index sort_values dropna drop_duplicates rename rename_axis set_index reset_index clip fillna ffill
    bfill pad backfill interpolate replace where mask query eval""".split()  # noqa: SIM905
)


def _note_mutation(call: Call) -> None:
    note_subject(call)
    if call.name in ("where", "mask") or (call.name == "__setitem__" and callable(call.args[1])):
        value = call.args[2:] if call.name == "__setitem__" else ()
        callbacks.note_callables(call)
        call.args = call.args[:2] + value if value else call.args


def _in_place(rule: Rule, call: Call) -> None:
    if call.args[0] is not None:
        rule(call)
        if call.kwargs.get("inplace"):
            assignment.pass_to_parent(call.args[0])
    elif not call.kwargs.get("inplace") and call.result is not None:
        rule(call)


def _if_tagged(rule: Rule, call: Call) -> None:
    if id(call.args[0]) in tags.table:
        rule(call)


def _patch_all(owner: Any, rules: dict[str, Any]) -> None:
    for name, rule in rules.items():
        if rules is DATA and (name in _ALWAYS_IN_PLACE or name in _CAN_BE_IN_PLACE):
            patch(owner, name, partial(_in_place, rule), prepare=_note_mutation, fallback=unfollowed, make=mutator_of)
        elif rules is INDEXES and rule is not selection.to_plain:
            patch(owner, name, partial(_if_tagged, rule), fallback=unfollowed)
        elif rule in _SHORTCUTS:
            patch(owner, name, rule, fallback=unfollowed, make=partial(quick_wrapper_of, shortcut=_SHORTCUTS[rule]))
        else:
            patch(owner, name, rule, prepare=_NOTED_FIRST.get(rule), fallback=unfollowed)


def _family(base: Any) -> list[Any]:
    """A class and pandas' subclasses of it, parents first."""
    children = [each for each in base.__subclasses__() if each.__module__.startswith("pandas")]
    return [base, *(member for child in children for member in _family(child))]


def _indexer_fallback(call: Call) -> None:
    inner = Call(call.operation, (call.args[0].obj, *call.args[1:]), {})
    inner.result, inner.before = call.result, call.before
    unfollowed(inner)


def _patch_subscripts(pandas: Any) -> None:
    for owner in (pandas.DataFrame, pandas.Series):
        make = partial(getter_of, shortcut=shortcuts.item)
        patch(owner, "__getitem__", selection.item, prepare=callbacks.note_callables, fallback=unfollowed, make=make)
    indexing = sys.modules["pandas.core.indexing"]
    for owner in (indexing._LocIndexer, indexing._iLocIndexer, indexing._AtIndexer, indexing._iAtIndexer):
        make = partial(getter_of, shortcut=shortcuts.cell)
        prepare = callbacks.note_callables if "Loc" in owner.__name__ else None
        patch(owner, "__getitem__", selection.located, prepare=prepare, fallback=_indexer_fallback, make=make)
        # It is the references to the indexer's frame that pandas counts here, and the wrapper holds none.
        patch(owner, "__setitem__", assignment.located_set, prepare=assignment.note_located, fallback=_indexer_fallback)


def _patch_accessors(pandas: Any) -> None:
    accessor = sys.modules["pandas.core.accessor"]
    patch(getattr(accessor, "Accessor", None) or accessor.CachedAccessor, "__get__", values.accessor_made)
    times = sys.modules["pandas.core.indexes.accessors"]
    owners = [getattr(pandas.Series, name) for name in ("str", "cat", "list", "struct", "sparse")]
    owners += [*_family(times.Properties), times.ArrowTemporalProperties]
    for owner in owners:
        for name in [*(name for name in dir(owner) if not name.startswith("_")), "__getitem__"]:
            patch(owner, name, values.accessed, fallback=unfollowed)


def install(pandas: Any) -> None:
    numpy, modules = sys.modules["numpy"], sys.modules
    types.frame, types.series, types.index = pandas.DataFrame, pandas.Series, pandas.Index
    types.data = pandas.DataFrame | pandas.Series
    types.array = numpy.ndarray | pandas.api.extensions.ExtensionArray
    tags.readers["pandas"] = columns_of
    conversions.libraries["pandas"] = conversions.Library(names_of, adopt, exported)
    for owner in (pandas.DataFrame, pandas.Series):
        _patch_all(owner, DATA)
        patch(owner, "__repr__ _repr_html_", lambda _: None)  # how pandas lays out a frame is no step of the script
    patch(pandas.Series, "__iter__", selection.to_plain)
    for owner in (pandas.DataFrame, pandas.Series):
        patch(owner, "__len__ shape", lambda _: None, make=partial(quick_wrapper_of, shortcut=rows.counted))
    _patch_all(pandas, FUNCTIONS)
    for owner in _family(pandas.Index):
        _patch_all(owner, INDEXES)
    for owner in (
        pandas.Index,
        pandas.CategoricalIndex,
        pandas.DatetimeIndex,
        pandas.PeriodIndex,
        pandas.TimedeltaIndex,
    ):
        patch(owner, "__new__", assignment.recast)
    patch(pandas.Categorical, "__init__", assignment.recast)
    patch(pandas.MultiIndex, "from_arrays from_product from_frame", reshaping.index_made)
    typing = pandas.api.typing
    for owner in (typing.DataFrameGroupBy, typing.SeriesGroupBy, *_family(typing.Resampler)):
        _patch_all(owner, GROUPS)
    nth = modules["pandas.core.groupby.indexing"].GroupByNthSelector
    patch(nth, "__call__ __getitem__", groups.picked, fallback=unfollowed)
    for owner in _family(modules["pandas.core.window.rolling"].BaseWindow)[1:]:
        _patch_all(owner, WINDOWS)
    for owner in (modules["pandas.io.parsers.readers"].TextFileReader, typing.JsonReader, typing.StataReader):
        patch(owner, "read __next__", files.chunk_read, fallback=unfollowed)
    patch(pandas.ExcelFile, "parse", files.read, fallback=unfollowed)
    _patch_subscripts(pandas)
    _patch_accessors(pandas)
