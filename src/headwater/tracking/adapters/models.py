"""scikit-learn's models. A fitted one remembers its columns, and one that is saved is an asset."""

# ruff: noqa: SLF001 - a ColumnTransformer doesn't publish the positions of its columns

import sys
from collections.abc import Iterator
from functools import partial, update_wrapper
from typing import Any

from headwater.sources.names.datasets import Dataset
from headwater.tracking import tags
from headwater.tracking.adapters.files import writing
from headwater.tracking.adapters.pandas.views import settle, types
from headwater.tracking.capture import conversions, file_io, patching, recording
from headwater.tracking.capture.calls import Call, LibraryOperation
from headwater.tracking.capture.hidden import SHOWN, hidden
from headwater.tracking.capture.wrappers import StandIn, wrapper_of
from headwater.tracking.flows import (
    NOTHING,
    Columns,
    Fitted,
    Flow,
    FrameLineage,
    aggregated,
    derived,
    stored,
    through,
    union,
)
from headwater.tracking.script import arrays, rows, sites
from headwater.tracking.script.found import Traced, tuple_of

_COLUMN = "model"
"""A saved model has one column, so that whoever loads it can name it."""
_METHODS = (
    "fit partial_fit fit_transform fit_predict transform inverse_transform predict predict_proba predict_log_proba "
    "decision_function score score_samples"
)
_BY_NAME = ("SimpleImputer", "MissingIndicator", "OneHotEncoder", "KBinsDiscretizer", "SplineTransformer")
_WIDEST = 2_000


def _columns(call: Call, data: Any) -> Columns:
    if (found := tags.columns_of(data)) is not None:
        return found
    if type(known := tags.get(data)) is FrameLineage:
        return Columns([("", flow) for flow in known.flows], known.rows)
    if hasattr(data, "columns"):
        return Columns([("", file_io.unknown(call))])
    table = call.traced(data)
    flows, kept = rows.columns_of(table, range(len(arrays.columns_of(table) or [table])))
    return Columns([("", flow) for flow in flows], kept)


class _Pass:
    """Takes columns through a model and the models inside it. A list of one flow stands for any number of columns."""

    def __init__(self, call: Call, label: Flow, kept: Flow) -> None:
        self._call, self._label, self._rows = call, label, kept

    def take(self, model: Any, flows: list[Flow], *, transforms: bool) -> list[Flow]:
        if model is None or isinstance(model, str):
            return [] if model == "drop" else flows
        if "best_estimator_" in vars(model):
            found = self.take(model.best_estimator_, flows, transforms=transforms)
            self._learn(model, found, self._label)
            return found
        if "steps" in vars(model):
            for number, (_, step) in enumerate(model.steps, 1):
                flows = self.take(step, flows, transforms=transforms or number < len(model.steps))
            self._learn(model, flows, NOTHING)
            return flows
        if "transformer_list" in vars(model):
            return [flow for _, part in model.transformer_list for flow in self.take(part, flows, transforms=True)]
        flows = self._fitting(flows, vars(model).get("n_features_in_", len(flows)))
        if "transformers_" in vars(model):
            return self._side_by_side(model, flows)
        return self._single(model, flows, transforms)

    def _learn(self, model: Any, features: list[Flow], label: Flow) -> None:
        if "fit" in self._call.name:
            old = tags.get(model) if self._call.name == "partial_fit" else None
            whole = aggregated(union(features) | label) | self._rows | (old.whole if old else NOTHING)
            tags.put(model, Fitted(tuple(features), whole))

    def _fitting(self, flows: list[Flow], width: int) -> list[Flow]:
        if len(flows) == width:
            return flows
        return [union(flows) if len(set(flows)) < 2 else self._call.gap(union(flows))] * min(width, _WIDEST)

    def _side_by_side(self, model: Any, flows: list[Flow]) -> list[Flow]:
        found = []
        for name, part, _ in model.transformers_:
            place, given = model.output_indices_[name], [flows[n] for n in model._transformer_to_input_indices[name]]
            if place.stop > place.start:
                found += self._fitting(self.take(part, given, transforms=True), place.stop - place.start)
        return found

    def _single(self, model: Any, flows: list[Flow], transforms: bool) -> list[Flow]:
        sources = _sources(model, len(flows)) if transforms and self._call.name != "inverse_transform" else None
        if transforms and self._call.name == "inverse_transform" and _is_one_to_one(model):
            sources = [[number] for number in range(len(flows))]
        uses_label = not transforms or type(model).__name__ == "TargetEncoder" or hasattr(model, "get_support")
        self._learn(model, flows, self._label if uses_label else NOTHING)
        if (known := tags.get(model)) is None:
            return [self._call.gap(union(flows) | file_io.unknown(self._call), "The model comes from unknown code.")]
        if sources is None:
            is_known = not transforms or len(set(flows)) < 2 or _mixes_all(model)
            flow = derived(*flows, known.whole)
            return [flow if is_known else self._call.gap(flow, f"{type(model).__name__} is not followed.")]
        if len(known.features) != len(flows) or type(model).__name__ == "TargetEncoder":
            return [derived(*(flows[n] for n in each), known.whole) for each in sources]
        return [derived(*(flows[n] | known.features[n] for n in each)) for each in sources]


def _is_transformer(model: Any) -> bool:
    return hasattr(model, "transform") and not hasattr(model, "predict")


def _is_one_to_one(model: Any) -> bool:
    if type(model).__name__ == "FunctionTransformer":
        return model.func is None or type(model.func).__name__ == "ufunc"
    return isinstance(model, sys.modules["sklearn.base"].OneToOneFeatureMixin) and type(model).__name__ != "Normalizer"


def _mixes_all(model: Any) -> bool:
    return type(model).__module__.startswith("sklearn.") and type(model).__name__ != "FunctionTransformer"


def _sources(model: Any, width: int) -> list[list[int]] | None:
    """For each column that a transformer makes, the positions of those that it is made from."""
    if _is_one_to_one(model):
        return [[number] for number in range(width)]
    if hasattr(model, "get_support"):
        return [[number] for number in model.get_support(indices=True) if number < width]
    if type(model).__name__ == "PolynomialFeatures":
        return [list(powers.nonzero()[0]) for powers in model.powers_]
    if type(model).__name__ not in _BY_NAME:
        return None
    names = [str(name) for name in vars(model).get("feature_names_in_", [f"x{number}" for number in range(width)])]

    def source(made: str) -> list[int]:
        fitting = [name for name in names if f"{made.removeprefix('missingindicator_')}_".startswith(f"{name}_")]
        return [names.index(max(fitting, key=len))]

    return list(map(source, model.get_feature_names_out()))


def _deliver(result: Any, flows: list[Flow], kept: Flow) -> Traced:
    shape: tuple[int, ...] = getattr(result, "shape", ())
    width = shape[1] if len(shape) > 1 and (shape[1] <= _WIDEST or hasattr(result, "columns")) else 1
    lineage = FrameLineage(tuple(flows if len(flows) == width else [union(flows)] * width), kept)
    if shape:
        tags.put(result, lineage)
    return arrays.of_tag(lineage)


def _used(call: Call) -> None:
    model, data = call.args[0], call.at(1, "X", "y", "raw_documents")
    if sites.script_frame() is None:  # in one of the library's own threads
        return
    given = _columns(call, data)
    flows, by_name = [flow for _, flow in given.named], dict(given.named)
    if (names := getattr(model, "feature_names_in_", None)) is not None and by_name.keys() >= set(names):
        flows = [by_name[name] for name in names]
    label = union(call.flow(each, is_data=hasattr(each, "shape")) for each in call.operands if each is not data)
    transforms = "transform" in call.name or (call.result is model and _is_transformer(model))
    found = _Pass(call, label, given.rows).take(model, flows, transforms=transforms)
    if call.result is model:
        sites.escape(union(found), is_result=True)
    else:
        found = [aggregated(union(found) | label)] if call.name == "score" else found
        shape = _deliver(call.result, found, given.rows)
        if not hasattr(call.result, "columns"):
            sites.escape(shape.flow, shape=shape, is_result=True)


def _validated(call: Call) -> None:
    """Cross-validation, which fits copies of a model."""
    flow = union(call.flow(each, is_data=hasattr(each, "shape")) for each in call.operands)
    if any(name.endswith("remainder") for name in call.args[0].get_params()):  # it may leave columns out
        flow = call.gap(flow)
    shape = _deliver(call.result, [aggregated(flow)], NOTHING)
    sites.escape(shape.flow, shape=shape, is_result=True)


def _split(call: Call) -> None:
    by, parts = through(call.flow(call.kwargs.get("stratify")), "FILTER"), []
    for number, part in enumerate(call.result):
        data = call.args[number // 2]
        given, known = _columns(call, data), tags.get(data)
        flows = [flow for _, flow in given.named]
        parts.append(_deliver(part, flows, given.rows | by))
        if isinstance(part, types.data) and type(known) is FrameLineage:
            settle(part, FrameLineage(known.flows, known.rows | by, known.index, known.header))
    shape = tuple_of(parts)
    sites.escape(shape.flow, shape=shape, is_result=True)


def _pickled(call: Call) -> None:
    """Any pickler asks each model for its state, and then writes to a file."""
    if type(tags.get(model := call.args[0])) is Fitted:
        writing.on_next_write(partial(_saved, model))


def _saved(model: Any, dataset: Dataset, is_first: bool) -> None:
    columns = Columns([(_COLUMN, tags.get(model).whole)])
    recording.write(dataset, columns, [(_COLUMN, None)], None, replaces=is_first).is_model = True
    tags.put(model, Fitted((), stored(dataset, [_COLUMN]).whole))


def _models_in(value: Any, depth: int = 8) -> Iterator[Any]:
    base = getattr(sys.modules.get("sklearn.base"), "BaseEstimator", ())
    if isinstance(value, base):
        yield value
        value = vars(value)
    if depth and type(value) in (dict, list, tuple):
        for each in list(value.values() if type(value) is dict else value)[:100]:
            yield from _models_in(each, depth - 1)


def _loaded(call: Call) -> None:
    datasets = file_io.sources_of(call.at(0, "filename", "file")) if not patching.is_housekeeping() else []
    models = list(_models_in(call.result))
    if datasets and (names := conversions.names_of(call.result)) is not None:
        columns = file_io.read(call, call.at(0, "filename", "file"), [(name, None) for name in names], None)
        conversions.deliver(call, lambda _: columns, columns.whole)
    for dataset in datasets:
        writing.opened(dataset, None, "rb")
        if models:
            recording.read(dataset)
        for model in models:
            tags.put(model, Fitted((), stored(dataset, [_COLUMN]).whole))


def _patch_class(model: type) -> None:
    """The script's own classes are left alone, since they may be pickled whole for another process."""
    for owner in model.__mro__[:-1]:
        if sites.is_script(getattr(sys.modules.get(owner.__module__), "__file__", None) or "<stdin>"):
            continue
        for name in vars(owner).keys() & set(_METHODS.split()):
            method = vars(owner)[name]
            if not hasattr(method, "fn"):
                patching.patch(owner, name, _used)
            elif not patching.is_wrapper(method.fn):  # one that a model has only under some condition
                wrapper = wrapper_of(LibraryOperation(name, method.fn, _used, None, None))
                patching.replace(method, "fn", update_wrapper(wrapper, method.fn))


def _family(base: Any) -> list[type]:
    return [base, *(each for child in base.__subclasses__() for each in _family(child))]


def _patch_models(base: Any) -> None:
    @hidden
    def subclassed(model: type, /, **options: Any) -> None:
        try:
            super(base, model).__init_subclass__(**options)
            _patch_class(model)
        finally:
            _ = SHOWN

    for model in _family(base):
        _patch_class(model)
    patching.replace(base, "__init_subclass__", classmethod(subclassed))
    patching.patch(base, "__getstate__", _pickled)


def install(module: Any) -> None:
    if module.__name__ == "sklearn.base":
        _patch_models(module.BaseEstimator)
    elif module.__name__ == "sklearn.model_selection":
        patching.patch(module, "train_test_split", _split)
        patching.patch(module, "cross_val_score cross_val_predict", _validated)
    else:
        patching.patch(module, "load", _loaded, make=StandIn if module.__name__ == "pickle" else wrapper_of)
