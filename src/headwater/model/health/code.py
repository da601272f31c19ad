"""Detects code changes, ignoring the dates and ids that a scheduler fills in on every run."""

import re
from difflib import unified_diff

from headwater.model import times

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.)*'|\w+|\S""", re.DOTALL)
_PER_RUN = re.compile(
    r"(?i)[0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}"
    r"|(?<![0-9])(?:19|20)\d\d[-/_]?[01]\d[-/_]?[0-3]\d(?:[T _]?\d\d:?\d\d(?::?\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|(?<![0-9])1[4-9]\d{8}(?:\d{3})?(?![0-9])"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LITERAL = re.compile(r"'(?:[^'\\]|\\.)*'|\d+")
_LINES_QUOTED, _LETTERS_QUOTED = 2, 100
_WORD_SO_FAR = re.compile(r"\w{0,40}\Z")


def without_run_values(text: str) -> str:
    """Removes dates, times and UUIDs."""
    return _PER_RUN.sub("0", text)


def run_values(code: str) -> tuple[str, ...]:
    """The dates, times and UUIDs outside its comments, which say what a run was for."""
    return tuple(
        _PER_RUN.findall(_TOKEN.sub(lambda token: "" if token[0].startswith(("--", "/*")) else token[0], code))
    )


def signature(code: str, run_at: int) -> tuple[str, list[str]]:
    """Equal for two runs of the same code."""
    return essence(code), [day for day in _DATE.findall(code) if _is_far(day, run_at)]


def essence(code: str) -> str:
    """Without comments, layout, the case of its words, and dates."""
    return " ".join(token if token.startswith("'") else token.lower() for token in tokens(without_run_values(code)))


def tokens(code: str) -> list[str]:
    """Without comments and layout, and otherwise exact."""
    return [token for token in _TOKEN.findall(code) if not token.startswith(("--", "/*"))]


def has_changed(versions: list[str], run_at: int) -> bool:
    """Whether the last version differs from the one before, ignoring parts that differ on every run."""
    exact = list(map(essence, versions))
    # A date far from the run's own, and the same in every run before, was typed and not filled in.
    *fixed, latest_dates = ([day for day in _DATE.findall(text) if _is_far(day, run_at)] for text in versions)
    if len(fixed) > 1 and fixed[0] and fixed.count(fixed[0]) == len(fixed) and latest_dates != fixed[0]:
        return True
    for forms in (exact, [_LITERAL.sub("?", each) for each in exact]):
        *earlier, latest = forms
        if len(earlier) < 2 or len(set(earlier)) < len(earlier):
            return bool(earlier) and latest != earlier[-1] and earlier.count(latest) < 2
    return False


def _is_far(day: str, moment: int) -> bool:
    try:
        return abs(times.parse(day) - moment) > 70 * times.DAY
    except ValueError:
        return False


def difference(before: str, after: str) -> str:
    """The first lines that differ."""
    old, new = ([line.strip() for line in text.splitlines() if line.strip()] for text in (before, after))
    lines = [line for line in list(unified_diff(old, new, n=0))[2:] if line[0] in "+-"]
    went, came = (" ".join([line[1:] for line in lines if line[0] == sign][:_LINES_QUOTED]) for sign in "-+")
    start = next((i for i, (a, b) in enumerate(zip(went, came, strict=False)) if a != b), min(len(went), len(came)))
    went, came = (_excerpt(text, start - 30 if start > 50 else 0) for text in (went, came))
    return f"`{went}` became `{came}`" if went and came else f"added `{came}`" if came else f"removed `{went}`"


def _excerpt(text: str, start: int) -> str:
    """It is cut only between words."""

    def before_word(at: int) -> int:
        return found.start() if at < len(text) and (found := _WORD_SO_FAR.search(text, max(0, at - 40), at)) else at

    start, end = before_word(start), before_word(start + _LETTERS_QUOTED)
    return "…" * (start > 0) + text[start:end].rstrip() + "…" * (end < len(text))
