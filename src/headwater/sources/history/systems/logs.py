"""What the readers of text logs share."""

from zlib import crc32

from headwater.sources import SourceFile, times


class LogIds:
    """Gives a log's statements ids that are the same whenever, and in whichever format, they are read."""

    def __init__(self) -> None:
        self._time = 0
        self._counts: dict[str, int] = {}

    def __call__(self, time: int, session: str, sql: str) -> str:
        if time != self._time:
            self._time, self._counts = time, {}
        id = f"{time}-{session}-{crc32(sql.encode(errors='replace')) % 4096:x}"  # too short to give away a literal
        self._counts[id] = count = self._counts.get(id, 0) + 1
        return id if count == 1 else f"{id}-{count}"


def saved_at(file: SourceFile) -> int:
    """For an export that has no dates."""
    return min(file.path.stat().st_mtime_ns // 1_000, times.now()) if file.path else times.now()
