"""Says in words what was odd about some values."""

import math
from collections.abc import Iterable
from datetime import date, timedelta

from headwater.model import times
from headwater.model.events.metrics import CATEGORY
from headwater.model.values.batches import MetricChange
from headwater.model.values.readings import Reading
from headwater.model.values.relations import ValueMismatch
from headwater.model.values.series import Oddity, rewrites_old_rows

_SHARES = ("nulls", "zeros", "negatives", "blanks", "repeats")
_NAMES = {
    "nullCount": "nulls",
    "zeroCount": "zeros",
    "negativeCount": "negatives",
    "blankCount": "blanks",
    "distinctCount": "distinct values",
    "distinct": "distinct values",
    "repeats": "repeated values",
    "min": "minimum",
    "max": "maximum",
    "newest": "newest date",
}
_MOST_FACTS = 3
_UNITS = (10, 60, 100, 1_000, 3_600, 10_000, 1_000_000)


def listed(facts: Iterable[str]) -> str:
    """The first few, of which one that ends in a question goes last."""
    return "; ".join(sorted(list(dict.fromkeys(facts))[:_MOST_FACTS], key=lambda fact: fact.endswith("?")))


def sentence(text: str) -> str:
    return text if text.endswith((".", "…", "!", "?")) else f"{text}."


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def as_date(day: float) -> date:
    return date(1970, 1, 1) + timedelta(days=min(max(round(day), -719_162), 2_932_896))


def _percent(share: float) -> str:
    return f"{100 * share:.0f}%" if share >= 0.1 or share < 1e-5 else f"{100 * share:.2g}%"


def _guess(before: float, after: float) -> str:
    if not before or not after:
        return ""
    ratio = after / before
    if ratio < 0:
        return ": a change of sign?"
    factor = max(ratio, 1 / ratio)
    if unit := next((unit for unit in _UNITS if abs(math.log(factor / unit)) < 0.22), None):
        return f", about {f'{unit:,} times' if ratio > 1 else f'1/{unit:,} of it'}: a change of units?"
    return f", {number(ratio)} times" * (ratio >= 1.5)


def of_oddity(oddity: Oddity) -> str:
    """Such as "mean 12.4 → 1,240, about 100 times: a change of units?"."""
    reading = oddity.reading
    statistic, before, after = reading.statistic, reading.usual, reading.value
    name = "one category" if statistic.startswith(CATEGORY) else _NAMES.get(statistic, statistic)
    if statistic == "duplicates":
        return f"it was unique, and now has {after:,.0f} duplicate{'s' * (after != 1)}"
    if statistic == "newest":
        guess = "stale data?" if after < before else "shifted dates?"
        return f"newest date {as_date(after)}, where {as_date(before)} was expected: {guess}"
    if statistic in _SHARES or statistic.startswith(CATEGORY):
        if not 0 <= after <= 1:
            figures = oddity.batch.columns[reading.column or ""]
            rows = abs(after - before) * figures["rows" if statistic == "nulls" else "values"]
            return f"{name} in about {rows:,.0f} {'more' if after > before else 'fewer'} rows than expected"
        counted = statistic == "nulls" and oddity.batch.columns[reading.column or ""]["nullCount"]
        return _of_share(name, reading) + (f" ({counted:,.0f})" if counted else "")
    if statistic == "length":
        return f"mean length {number(before)} → {number(after)}" + ": truncated text?" * (after < 0.8 * before)
    if statistic == "mean" and rewrites_old_rows(oddity):
        excess = (after - before) * oddity.batch.columns[reading.column or ""]["values"]
        return f"sum about {number(abs(excess))} {'higher' if excess > 0 else 'lower'} than expected"
    figures = oddity.batch.columns[reading.column or ""]
    if statistic == "mean" and figures["values"] < figures["rows"] / 2:  # then the mean says little of the total
        name = f"sum {number(figures['sum'])}, mean"
    guess = _guess(before, after) if statistic in ("mean", "sum", "median") else ""
    return f"{name} {number(before)} → {number(after)}{guess}"


def _of_share(name: str, reading: Reading) -> str:
    before, after = reading.usual, reading.value
    if reading.statistic.startswith(CATEGORY) and not after:
        return f"a category that had {_percent(before)} of the rows is gone"
    if reading.statistic.startswith(CATEGORY) and before < 1e-9:
        return f"a new category has {_percent(after)} of the rows"
    return f"{name} {_percent(before)} → {_percent(after)} of the rows"


def of_rows(oddity: Oddity, by: str) -> str:
    rows, usual = oddity.reading.value, max(0, oddity.reading.usual)
    expected, when = f"where about {usual:,.0f} were expected", times.in_words(oddity.batch.time)
    if oddity.basis == "day":
        return f"{rows:,.0f} rows are for {when[:10]}, {expected}."
    if oddity.basis == "table":
        return f"{rows:,.0f} rows were {by} at {when}, {expected}."
    if rows < 0:
        return f"It had lost {-rows:,.0f} rows by {when}, where it usually gains about {usual:,.0f}."
    return f"{rows:,.0f} rows had been added by {when}, {expected}."


def scope_of(oddity: Oddity) -> str:
    when = times.in_words(oddity.began)
    if oddity.basis == "day":
        return f"in the rows for {when[:10]}"
    if rewrites_old_rows(oddity):
        return f"by {when}, with earlier rows changed"
    return f"in the rows added by {when}" if oddity.basis == "new rows" else f"at {when}"


def of_mismatch(mismatch: ValueMismatch, source: str) -> str:
    (column, name), (source_column, _) = mismatch.own, mismatch.of_input
    value, expected, when = number(mismatch.value), number(mismatch.expected), times.in_words(mismatch.began)
    if column is None:
        guess = "loses" if mismatch.value < mismatch.expected else "multiplies"
        has = "lost" if mismatch.value < 0 else "gained" if mismatch.is_of_new_rows else "had"
        value = value.lstrip("-")
        return f"It {has} {value} rows by {when}, where {source} usually gives {expected}: a join that {guess} rows?"
    what = (
        "rows of one category" if name.startswith(CATEGORY) else _NAMES.get(name, name.replace("length", "characters"))
    )
    source = f"{source}.{source_column}" if source_column else f"the rows of {source}"
    guess = _guess(mismatch.expected, mismatch.value) if name == "sum" else ""
    scope = "in the rows added by" if mismatch.is_of_new_rows else "at"
    return f"{column}, {scope} {when}: {what} {value}, where {source} would give {expected}{guess}"


def of_change(change: MetricChange) -> str:
    name = "rows of one category" if change.metric.startswith(CATEGORY) else _NAMES.get(change.metric, change.metric)
    name = name.replace("length", "characters")
    if change.metric == "newest":
        before, after = str(as_date(change.before)), str(as_date(change.after))
    elif (before := number(change.before)) == (after := number(change.after)):
        before, after = f"{change.before:,.12g}", f"{change.after:,.12g}"
    guess = _guess(change.before, change.after) if change.metric == "sum" else ""
    return f"{name}{f' in {change.column}' if change.column else ''} {before} → {after}{guess}"
