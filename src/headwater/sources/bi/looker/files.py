"""Reads LookML projects, and saved answers of the API."""

from collections.abc import Callable
from pathlib import Path

from headwater.sources import Ignored, SourceFile
from headwater.sources.bi.core.files import BiDocument, by_path, document
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.looker.dashboards import Answers, add_lookml_dashboard
from headwater.sources.bi.looker.explores import add_explore, address_of
from headwater.sources.bi.looker.project import LookmlProject, roots_of
from headwater.sources.bi.looker.views import Views
from headwater.sources.events import Json
from headwater.sources.io import absolute


def read(snapshot: Snapshot, files: list[SourceFile]) -> None:
    """A LookML file stands for its whole project, without which it means little."""
    lookml = [file for file in files if file.path and file.suffix in (".lkml", ".lookml")]
    saved: list[tuple[str, Json]] = []
    for file in (file for file in files if not (file.path and file.suffix in (".lkml", ".lookml"))):
        with snapshot.reading(file.name):
            body = document(file).json()
            saved += [(file.name, dict(each)) for each in (body if isinstance(body, list) else [body])]
    addresses = {each["name"]: address_of(each) for _, each in saved if "dialect_name" in each}
    roots = roots_of({absolute(file.path).parent for file in lookml if file.path})
    for root in sorted(roots):
        if (root / "manifest.lkml").exists() or roots.isdisjoint(root.parents):
            _add_project(snapshot, root, by_path(lookml), addresses)
    answers = Answers(snapshot, snapshot.context.settings.get("instance"))
    for where, each in saved:
        with snapshot.reading(where):
            if "dashboard_elements" in each:
                answers.add_dashboard(each, where)
            elif "model_name" in each:
                add_explore(snapshot, each, addresses, "", where)
            elif "query" in each:
                answers.add_look(each, where)
            elif "dialect_name" not in each:
                snapshot.items.append(Ignored(where, "It is no dashboard, Look, explore or connection."))


def _add_project(snapshot: Snapshot, root: Path, opened: Callable[[Path], BiDocument], addresses: Json) -> None:
    project = LookmlProject(snapshot, root, opened)
    models = list(project.models())
    readers = [Views(snapshot, model, model.name, addresses.get(model.connection)) for model in models]
    for reader in readers:
        reader.add_explores()
    # Every model may include every view. One that no explore uses is a dataset of the first alone.
    added = {
        (model.views[name]["where"], name)
        for model, each in zip(models, readers, strict=True)
        for name in each.added
        if name in model.views
    }
    for model, reader in zip(models, readers, strict=True):
        rest = {(view["where"], name) for name, view in model.views.items() if view.get("extension") != "required"}
        reader.add_views(sorted(name for _, name in rest - added))
        added |= rest
        snapshot.whole.update([model.name] if reader.added <= model.views.keys() else [])
        dashboards: list[tuple[str, Json]] = []
        has_model = model.where.lower().endswith(".model.lkml")
        for path in (
            model.dashboards if has_model else [each for each in project.paths if each.suffix.lower() == ".lookml"]
        ):
            with snapshot.reading(where := opened(path).where, model.name):
                dashboards += [
                    (where, project.filled(each)) for each in opened(path).yaml() or () if "dashboard" in each
                ]
        by_name = {each["dashboard"]: each for _, each in dashboards}
        for where, each in dashboards:
            if each.get("extension") != "required":
                with snapshot.reading(where, model.name):
                    add_lookml_dashboard(snapshot, each, by_name, model.name, where)
    included = {path for model in models for path in model.dashboards}
    for path in project.paths if any(model.where.lower().endswith(".model.lkml") for model in models) else ():
        if path.suffix.lower() == ".lookml" and path not in included:
            snapshot.items.append(Ignored(opened(path).where, "No model includes it."))
