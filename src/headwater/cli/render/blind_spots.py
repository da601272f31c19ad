"""The blind spots that an answer names, as text and as markdown."""

from collections.abc import Iterator, Sequence

from headwater.cli.render.markdown import literal
from headwater.cli.terminal import first
from headwater.model.results.findings import Weakness

_SHOWN = 10
_HEADING = "Blind spots that could change this answer:"


def described(spot: Weakness) -> str:
    return ": ".join(filter(None, [" · ".join(filter(None, [spot.fqn, spot.job])), spot.detail]))


def in_words(spots: Sequence[Weakness]) -> Iterator[str]:
    if spots:
        yield from ("", _HEADING)
        yield from (f"  {line}" for line in first(list(map(described, spots)), _SHOWN))
        yield from (f"  {hint}" for hint in dict.fromkeys(each.hint for each in spots[:_SHOWN]))


def in_markdown(spots: Sequence[Weakness]) -> Iterator[str]:
    if spots:
        yield from ("", _HEADING, "")
        lines = [f"{described(each)} {each.hint}" for each in spots]
        yield from (f"- {literal(line)}" for line in first(lines, _SHOWN))
