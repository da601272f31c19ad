"""Says how much a table or a column is read."""

from headwater.cli.terminal import aligned, counted, first
from headwater.model.results.usage import Usage
from headwater.model.times import in_words


def summary(usage: Usage) -> str:
    times = f"read {counted(usage.reads, 'time')}" if usage.reads else "no read seen"
    possible = f", and possibly {usage.possible_reads:,} more" * bool(usage.possible_reads)
    return f"{times}{possible} in {counted(usage.days, 'day')} of history, up to {in_words(usage.until)}"


def lines(usage: Usage) -> list[str]:
    rows = [
        (each.user or "unknown", counted(each.reads, "read"), f"last {in_words(each.last_read_at)}", each.via or "")
        for each in usage.readers
    ]
    return [summary(usage), *first(aligned(rows))]
