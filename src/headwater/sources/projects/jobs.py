"""Names each model's job, and finds the stored jobs whose models are gone."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from headwater.sources import Context
from headwater.sources.events import CodeOrigin, DeclaredJob, key_of
from headwater.sources.names.deployments import MARK, Places, first_free, place_in_words, without_number
from headwater.sources.projects.models import Model, ModelProject


class ModelJobs:
    """A job is named after its model. A deployment to another server or database adds where that is."""

    def __init__(self, namespace: str, project: ModelProject, place: str, context: Context) -> None:
        """`place` is the FQN of the bare name `_`."""
        self.namespace, self._project, self._place = namespace, project, place
        stored = context.declared_jobs(namespace, [place])
        places = Places(stored.shown)
        live = [(job, job.origin) for job in stored.jobs if job.origin and not job.origin.is_deleted]
        self._here = [(job, origin) for job, origin in live if places.is_completed(origin.place, place)]
        self._names = {_model_of(job): job.name for job, _ in self._here}
        self._origins = {_model_of(job): origin for job, origin in self._here}
        self._taken = {job.name for job, _ in live}
        self._variables = _variables(context.settings)
        self._models = {model.name for model in project.models}
        self._name = self._project_name({origin.project for _, origin in live})

    def name_of(self, model: Model) -> str:
        elsewhere = f"{model.name}{MARK}{place_in_words(self._place)}"
        return self._names.get(model.name) or first_free([model.name, elsewhere], self._taken)

    def is_stored(self, model: Model) -> bool:
        return model.name in self._names

    def origin_of(self, model: Model) -> CodeOrigin:
        known = self._origins.get(model.name)
        if known and known.project and not self._project.is_whole:  # a loose copy of a project's file
            return known
        return CodeOrigin(self._name, model.path, self._place, self._variables)

    def ended(self, folders: Sequence[Path]) -> list[tuple[DeclaredJob, CodeOrigin]]:
        """`folders` were searched whole. A job stays if its file may hold it still, or if it may have moved to one."""
        project, read = self._project, {model.path for model in self._project.models}
        known = {origin.path for _, origin in self._here}

        def is_gone(path: str) -> bool:
            file = project.root / path
            is_missing = project.is_whole or (any(map(file.is_relative_to, folders)) and not os.path.lexists(file))
            return path not in project.unread and (path in read or (is_missing and project.unread <= known))

        own = [(job, origin) for job, origin in self._here if origin.project == self._name]
        return [(job, origin) for job, origin in own if _model_of(job) not in self._models and is_gone(origin.path)]

    def _project_name(self, taken: set[str]) -> str:
        """A project has no name of its own, and its folder's changes with each clone. So it is known by its models."""
        if not self._project.is_whole:
            return ""
        stored: dict[str, list[tuple[DeclaredJob, CodeOrigin]]] = defaultdict(list)
        for job, origin in self._here:
            stored[origin.project].append((job, origin))
        folder, paths = self._project.root.name or "root", {model.path for model in self._project.models}

        def likeness(name: str) -> float:
            jobs = stored[name]
            shared = sum(_model_of(job) in self._models for job, _ in jobs) / min(len(jobs), len(self._models) or 1)
            # Every model may have been renamed. With other variables, though, it is another environment.
            is_renamed = any(
                each.variables == self._variables and (each.path in paths or not paths) for _, each in jobs
            )
            return max(shared, 0.5 * (without_number(name) == folder and is_renamed))

        best = max(sorted(stored.keys() - {""}), key=likeness, default=None)
        return best if best and likeness(best) >= 0.5 else first_free([folder], taken)


def _model_of(job: DeclaredJob) -> str:
    return job.name.partition(MARK)[0]


def _variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Only a digest of each value, which may be a secret."""
    given = (key for key in settings if key.startswith("var.") or key == "schema_suffix")
    return {key: str(key_of(settings[key].encode(errors="replace"))) for key in given}
