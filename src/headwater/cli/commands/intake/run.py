"""`headwater run`."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from headwater.model.errors import UsageError, missing_extra

SETTINGS = {"allow_interspersed_args": False}
"""All that follows the script is the script's."""


def run(
    context: typer.Context,
    arguments: Annotated[list[str], typer.Argument(metavar="SCRIPT [ARGS]", help="The script, and its own arguments.")],
    module: Annotated[bool, typer.Option("-m", "--module", help="SCRIPT is a module, as for python -m.")] = False,
    job: Annotated[str | None, typer.Option(metavar="NAME", help="The job's name.  [default: the script's]")] = None,
    namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="The job's namespace.  [default: python]")
    ] = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="An OpenLineage endpoint to send to, in place of the hub.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print no summary of gaps.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as a line of JSON, on stderr.")] = False,
) -> None:
    """Run a Python script or notebook and record its column lineage.

    The script needs no change. All that follows its name is passed to it.

    $ headwater run --job clean_orders clean.py --day 2026-03-02
    """
    from headwater.tracking.notebooks import documents
    from headwater.tracking.running import launch, runs

    target = arguments[0]
    if not module and not os.path.exists(target):
        raise UsageError("There is no such script.", where=target, hint="Check the path, or give -m for a module.")
    hub = None if endpoint and context.obj == os.environ.get("HEADWATER_HUB") else context.obj
    kind = "NOTEBOOK" if not module and documents.is_notebook(target) else "SCRIPT"
    if kind == "NOTEBOOK":
        documents.read(Path(target))
        if not find_spec("IPython"):
            raise missing_extra("notebook", "Running a notebook")
    started = runs.new_run(job or (target if module else runs.job_name(target)), kind, namespace, hub, endpoint)
    file = _module_file(target) if module else Path(target)
    if file and file.is_file():
        started.code = str(file.resolve()), runs.hash_of(file.read_bytes())
    launch.become(launch.Launch(started, module, quiet, as_json), arguments)


def _module_file(name: str) -> Path | None:
    """Found without importing the packages above it, which would run their code."""
    folders, origin = [os.getcwd(), *sys.path], None
    for part in [*name.split("."), "__main__"]:
        if spec := PathFinder.find_spec(part, folders):
            folders, origin = list(spec.submodule_search_locations or ()), spec.origin
    return Path(origin) if origin else None
