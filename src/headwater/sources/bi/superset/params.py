"""Finds the columns and metrics among a chart's settings, whose keys depend on its type."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from headwater.sources.events import Json

_COLUMNS = """groupby columns all_columns x_axis groupbyRows groupbyColumns series series_columns entity source target
    source_category target_category all_columns_x all_columns_y column dimension id parent name start_time end_time
    y_axis tooltip_columns js_columns line_column geojson mapbox_label cross_filter_column"""
_METRICS = "metric metrics metric_2 secondary_metric percent_metrics x y size tooltip_metrics right_axis_metric"
_SORTS = "timeseries_limit_metric series_limit_metric orderby"
_SPATIAL = ("spatial", "start_spatial", "end_spatial")
_RAW = ("all_columns", "order_by_cols")
_AGGREGATE = ("groupby", "metrics", "percent_metrics", "timeseries_limit_metric")
_OF_POINTS = ("entity", "x", "y", "size")
_WITHOUT_POINTS = ("echarts_", "big_number", "table", "pivot_table", "pie", "box_plot", "sunburst", "treemap", "para")
_TIME_SERIES = ("line", "bar", "area", "compare", "cal_heatmap", "horizon", "rose", "time_table", "time_pivot")


class ParamUse(NamedTuple):
    """With neither a name nor SQL, it is something that is not followed."""

    label: str
    how: str
    name: str | None = None
    sql: str | None = None
    formula: str | None = None
    is_metric: bool = False


def uses_in(kind: str, params: Json, dataset: Json) -> Iterator[ParamUse]:
    for key, value in _in_force(kind, params).items():
        base = key.removesuffix("_b")  # the second query of a mixed chart
        for each in (value if isinstance(value, list) else [value]) if value else ():
            if base in _COLUMNS.split():
                yield from _use(each, "IDENTITY")
            elif base in _METRICS.split() or base in _SORTS.split():
                yield from _use(each, "SORT" if base in _SORTS.split() else "IDENTITY", is_metric=True)
            elif base == "order_by_cols":
                yield from _use((json.loads(each) if isinstance(each, str) else each)[0], "SORT")
            elif base == "adhoc_filters":
                yield from _filter(each)
            elif base in _SPATIAL:
                names = (each.get(part) for part in ("lonCol", "latCol", "lonlatCol", "geohashCol"))
                yield from (use for name in names if name for use in _use(name, "IDENTITY"))
            elif base == "point_radius_fixed" and isinstance(each, dict) and each.get("type") == "metric":
                yield from _use(each.get("value"), "IDENTITY", is_metric=True)
            elif base in ("where", "having"):
                yield ParamUse(key, "FILTER", sql=each)
            elif base == "deck_slices":
                yield ParamUse(key, "FILTER")
    is_series = kind in _TIME_SERIES or kind == "big_number" or "timeseries" in kind or kind == "echarts_area"
    is_series = (is_series and not params.get("x_axis")) or bool(params.get("include_time"))
    if (time := params.get("granularity_sqla")) and (is_series or params.get("time_range", "No filter") != "No filter"):
        yield from _use(time, "IDENTITY" if is_series else "FILTER")
    if dataset.get("always_filter_main_dttm") and dataset.get("main_dttm_col"):
        yield from _use(dataset["main_dttm_col"], "FILTER")


def _in_force(kind: str, params: Json) -> Json:
    """A chart keeps the settings of the types that it has had, and a table those of the mode that it is not in."""
    unused = [*(_OF_POINTS if kind.startswith(_WITHOUT_POINTS) else ())]
    if kind.startswith("big_number"):
        unused += ["groupby", "columns", "all_columns"]
    elif ("table" in kind or kind == "handlebars") and not kind.startswith(("pivot", "time")):
        mode = params.get("query_mode") or ("raw" if params.get("all_columns") else "aggregate")
        unused += _AGGREGATE if mode == "raw" else _RAW
    return {key: value for key, value in params.items() if key not in unused}


def _use(value: Any, how: str, *, is_metric: bool = False) -> Iterator[ParamUse]:
    if isinstance(value, str):
        yield from [ParamUse(value, how, value, is_metric=is_metric)] if value and value != "__timestamp" else []
    elif isinstance(value, dict):
        name = (value.get("column") or value).get("column_name")
        if value.get("sqlExpression") and (value.get("expressionType") != "SIMPLE" or not name):
            made = "AGGREGATION" if is_metric and how == "IDENTITY" else how
            yield ParamUse(value.get("label") or value["sqlExpression"], made, sql=value["sqlExpression"])
        elif name:
            formula = f"{value['aggregate']}({name})" if value.get("aggregate") else None
            made = "AGGREGATION" if formula and how == "IDENTITY" else how
            yield ParamUse(value.get("label") or formula or name, made, name, formula=formula)


def _filter(given: Json) -> Iterator[ParamUse]:
    if given.get("expressionType") == "SQL":
        yield from [ParamUse("", "FILTER", sql=given["sqlExpression"])] if given.get("sqlExpression") else []
    else:
        yield from _use(given.get("subject"), "FILTER", is_metric=given.get("clause") == "HAVING")
