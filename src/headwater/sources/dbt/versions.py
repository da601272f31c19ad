"""What the hub has seen of a project's manifests, from which it follows when a model was removed."""

from itertools import pairwise

from msgspec import Struct

from headwater.sources.sql.naming import Dataset

_KEPT_VERSIONS = 20


class Version(Struct):
    generated: int
    digest: int
    jobs: list[str]
    revision: int = 0
    """Counts other readings of the same manifest, with another catalog or namespace."""

    @property
    def time(self) -> int:
        """Each reading is a microsecond after the last, and so replaces it."""
        return self.generated + self.revision


class History(Struct):
    versions: list[Version] = []
    """Oldest first."""
    unreferenced: dict[str, list[Dataset]] = {}

    def add(self, new: Version) -> list[tuple[str, int]]:
        """Returns the jobs that are now known to have been removed, each with the time."""
        earlier = [each for each in self.versions if each.generated <= new.generated]
        later = self.versions[len(earlier) :]
        neighbours = [*earlier[-1:], new, *later[:1]]
        if earlier and earlier[-1].generated == new.generated:
            same = earlier.pop()
            new.revision = same.revision + (new.digest != same.digest)
        elif not later and [each.jobs for each in earlier[-2:]] == [new.jobs] * 2:
            earlier.pop()  # between two with the same models, it says nothing
        self.versions = [*earlier, new, *later][-_KEPT_VERSIONS:]
        return [(job, b.time) for a, b in pairwise(neighbours) for job in sorted(set(a.jobs) - set(b.jobs))]
