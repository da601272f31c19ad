"""The files of a LookML project, and what each model sees of them after includes, refinements and extends."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import lkml

from headwater.sources import Gap, InvalidEventError
from headwater.sources.bi.core.files import BiDocument, below
from headwater.sources.bi.core.ordering import inputs_first
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.events import Json

FIELD_KINDS = ("dimensions", "dimension_groups", "measures", "filters", "parameters")
_BY_NAME = (*FIELD_KINDS, "joins", "sets")
_CONSTANT = re.compile(r"@\{(\w+)\}")
_MOST_FOLDERS_UP = 8


@dataclass
class LookmlModel:
    name: str
    where: str
    connection: str
    views: dict[str, Json] = field(default_factory=dict)
    explores: dict[str, Json] = field(default_factory=dict)
    dashboards: list[Path] = field(default_factory=list)


def roots_of(folders: Iterable[Path]) -> set[Path]:
    """For each, the folder with the manifest, or else the nearest one with a model in it or in its models' folder."""

    @cache
    def by_model(folder: Path) -> Path | None:
        if any(folder.glob("*.model.lkml")):
            return folder.parent if "model" in folder.name.lower() else folder
        return folder if any(folder.glob("*[Mm]odel*/*.model.lkml")) else None

    found = set()
    for folder in folders:
        above = [folder, *folder.parents][:_MOST_FOLDERS_UP]
        above = above[: next((n + 1 for n, each in enumerate(above) if (each / ".git").exists()), None)]
        with_manifest = (each for each in above if (each / "manifest.lkml").exists())
        found.add(next(with_manifest, None) or next(filter(None, map(by_model, above)), folder))
    return found


class LookmlProject:
    def __init__(self, snapshot: Snapshot, root: Path, opened: Callable[[Path], BiDocument]) -> None:
        self._snapshot, self.root, self._opened = snapshot, root, opened
        self.paths = below(root, ".lkml", ".lookml")
        self._parsed: dict[Path, Json] = {}
        self._matches: dict[str, list[Path]] = {}
        self._by_stem: dict[str, list[Path]] = {}
        for path in self.paths:
            for stem in _stems(self._inside(path)):
                self._by_stem.setdefault(stem, []).append(path)
        self.broken: set[Path] = set()
        self._constants: dict[str, str] = {}
        if (manifest := root / "manifest.lkml") in self.paths:
            self._constants = {
                each["name"]: each.get("value", "") for each in self._file(manifest).get("constants", ())
            }

    def filled(self, value: Any) -> Any:
        """With the constants' values. One that has none becomes a template, of which nothing is known."""
        if isinstance(value, str):
            for _ in range(3 if "@{" in value else 0):  # constants can hold constants
                value = _CONSTANT.sub(lambda found: self._constants.get(found[1], f"{{{{ {found[1]} }}}}"), value)
            return value
        if isinstance(value, dict):
            return {key: self.filled(each) for key, each in value.items()}
        return list(map(self.filled, value)) if isinstance(value, list) else value

    def _inside(self, path: Path) -> str:
        return "/" + path.relative_to(self.root).as_posix()

    def _file(self, path: Path) -> Json:
        if path not in self._parsed:
            self._parsed[path] = {}
            self.broken.add(path)
            with self._snapshot.reading((document := self._opened(path)).where):
                try:
                    self._parsed[path] = self.filled(lkml.load(document.read()))
                except SyntaxError as error:
                    line = re.search(r"line (\d+)", str(error))
                    raise InvalidEventError(
                        f"Line {line[1] if line else 1} is not LookML.", hint="Correct it."
                    ) from None
                self.broken.remove(path)
        return self._parsed[path]

    def models(self) -> Iterator[LookmlModel]:
        """Views that come with no model are taken as one, named after their folder."""
        starts = [[path] for path in self.paths if path.name.lower().endswith(".model.lkml")]
        for first in starts or [[path for path in self.paths if path.suffix.lower() == ".lkml"]]:
            name = first[0].name.rsplit(".", 2)[0] if starts else self.root.name
            # A file comes after those that it includes, which is the order in which refinements apply.
            included = list(inputs_first(first, partial(self._includes, set()), set()))
            files = [
                (self._opened(path).where, self._file(path)) for path in included if path.suffix.lower() == ".lkml"
            ]
            connection = next((each["connection"] for _, each in reversed(files) if each.get("connection")), name)
            model = LookmlModel(name, self._opened(first[0]).where if starts else str(self.root), connection)
            model.views, model.explores = _combined(files, "views"), _combined(files, "explores")
            _add_joins_own_tables(model)
            model.dashboards = [path for path in included if path.suffix.lower() == ".lookml"]
            if not self.broken.isdisjoint([*included, self.root / "manifest.lkml"]):
                self._snapshot.damaged.add(name)
            yield model

    def _includes(self, followed: set[int], path: Path) -> Iterator[Path]:
        """Every file may include every other, so a pattern is followed only once."""
        for pattern in self._file(path).get("includes", ()) if path.suffix.lower() == ".lkml" else ():
            matches = self._matching(path, pattern)
            if pattern.startswith("//") or not (matches or "*" in pattern):
                cause = f"It includes {pattern}, which is not in the project."
                self._snapshot.items.append(Gap(self._opened(path).where, cause))
            elif id(matches) not in followed:
                followed.add(id(matches))
                yield from matches

    def _matching(self, path: Path, pattern: str) -> list[Path]:
        whole = posixpath.normpath(posixpath.join(posixpath.dirname(self._inside(path)), pattern))
        if "*" not in whole:
            return self._by_stem.get(whole, [])
        if whole not in self._matches:
            wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
            parts = re.split(r"(\*\*/|\*\*|\*)", whole)
            fits = re.compile("".join(wildcards.get(part) or re.escape(part) for part in parts)).fullmatch
            self._matches[whole] = [each for each in self.paths if any(map(fits, _stems(self._inside(each))))]
        return self._matches[whole]


def _add_joins_own_tables(model: LookmlModel) -> None:
    """A join that gives its view another table makes another view."""
    for name, explore in model.explores.items():
        explore["joins"] = joins = list(explore.get("joins", ()))
        for number, join in enumerate(joins):
            if "sql_table_name" in join and (view := model.views.get(join.get("from", join["name"]))):
                own = f"{join['name']} in {name}"
                model.views[own] = _overlaid(view, {"name": own, "sql_table_name": join["sql_table_name"]})
                joins[number] = join | {"from": own}


def _stems(name: str) -> list[str]:
    """An include may leave out the file's ending."""
    short = name.rpartition(".")[0]
    return list(dict.fromkeys([name, short, re.sub(r"\.(?:view|explore|dashboard)$", "", short)]))


def _combined(files: list[tuple[str, Json]], kind: str) -> dict[str, Json]:
    """The views or explores by name, refined and then extended. Each has its file under `where`."""
    every = [each | {"where": where} for where, file in files for each in file.get(kind, ())]
    found = {each["name"]: each for each in every if not each["name"].startswith("+")}
    for each in every:
        if each["name"].startswith("+"):
            base = found.get(name := each["name"][1:], {"name": name, "where": each["where"], "is_missing": True})
            extends = [*base.get("extends__all", ()), *each.get("extends__all", ())]
            found[name] = _overlaid(base, each) | {"name": name, "where": base["where"], "extends__all": extends}
    done: dict[str, Json] = {}

    def extended(name: str) -> Json:
        if name not in done:
            done[name] = own = found.get(name, {"is_missing": True})
            inherited: Json = {}
            for parent in (parent for group in own.get("extends__all", ()) for parent in group):
                inherited = _overlaid(inherited, extended(parent))
            inherited.pop("extension", None)
            done[name] = _overlaid(inherited, own)
        return done[name]

    return {name: extended(name) for name in found}


def _overlaid(base: Json, over: Json) -> Json:
    """Fields and joins are merged by name, and a table of either kind replaces one of the other."""
    found = base | over
    for key, other in (("sql_table_name", "derived_table"), ("derived_table", "sql_table_name")):
        if key in over and other not in over:
            found.pop(other, None)
    if "derived_table" in base and "derived_table" in over:
        found["derived_table"] = base["derived_table"] | over["derived_table"]
    for key in _BY_NAME:
        if key in base and key in over:
            named = {each["name"]: each for each in base[key]}
            found[key] = list(
                (named | {each["name"]: named.get(each["name"], {}) | each for each in over[key]}).values()
            )
    return found
