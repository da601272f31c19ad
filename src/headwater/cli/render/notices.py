"""What became of the messages to owners."""

from collections.abc import Iterable, Iterator

from headwater.cli.terminal import counted
from headwater.model.results.findings import Notice

_VERBS = {"sent": "Told", "planned": "Would tell", "failed": "FAILED to tell", "unreachable": "Can't tell"}


def in_words(notices: Iterable[Notice], *, with_text: bool = False) -> Iterator[str]:
    for notice in notices:
        way = f" by {notice.channel} ({notice.to})" if notice.channel else ""
        about = counted(len(notice.assets), "asset")
        yield f"{_VERBS[notice.status]} {notice.owner} about {about}{way}. {notice.problem or ''}".rstrip()
        if with_text:
            yield from (f"    {line}".rstrip() for line in notice.text.split("\n"))
