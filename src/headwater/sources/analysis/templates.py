"""Renders Jinja. A placeholder with no value becomes `${name}`, and a condition on one is taken both ways."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from headwater.sql.text.placeholders import is_unset
from headwater.sql.variants import SEPARATOR

__all__ = ["Rendered", "is_unset", "plain_sql", "render"]

_OUTSIDE_COMMENTS = re.compile(r"(?m)^(?![ \t]*--).*?\{[{%]")
_TAG = re.compile(r"(?m)^(?![ \t]*--).*?\{%[ +-]")


class Rendered(NamedTuple):
    text: str | None
    """None if it can't be known."""
    problems: list[tuple[int, str]]


def render(text: str, variables: Mapping[str, str], folders: Sequence[Path] = ()) -> Rendered:
    """`folders` are searched for the templates that it includes."""
    if not any(opening in text for opening in ("{{", "{%", "{#")):
        return Rendered(text, [])
    from jinja2 import TemplateSyntaxError

    from headwater.sources.analysis.jinja import variants_of

    try:
        return Rendered(SEPARATOR.join(variants_of(text, variables, folders)), [])
    except TemplateSyntaxError as error:
        # PostgreSQL's '{{1,2},{3,4}}' is no template, and neither is most JSON in a literal.
        is_template = _TAG.search(text) is not None
        return Rendered(text, [(error.lineno, f"The Jinja can't be read ({error.message}).")] * is_template)
    except Exception as error:  # a template can raise anything
        if not _OUTSIDE_COMMENTS.search(text):
            return Rendered(text, [])
        return Rendered(None, [(1, f"The Jinja can't be filled in ({error}), so the file is not analysed.")])


def plain_sql(script: str, dialect: str, variables: Mapping[str, str], path: Path | None = None) -> Rendered:
    """A file's SQL, with its placeholders of every form filled in, and without its client's directives."""
    from headwater.sources.analysis.includes import folders_around, reader_beside
    from headwater.sql.dialects import traits_of
    from headwater.sql.text import client

    text, problems = render(script, variables, folders_around(path) if path and "{%" in script else [])
    if text is not None:
        text = SEPARATOR.join(
            client.plain_sql(each, traits_of(dialect), variables, reader_beside(path) if path else None)
            for each in text.split(SEPARATOR)
        )
    return Rendered(text, problems)
