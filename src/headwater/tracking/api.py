"""The public functions, and IPython's hooks. What they need is imported when they are called."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.tracking.running.assets import Named
    from headwater.tracking.running.blocks import Tracked
    from headwater.tracking.running.steps import Step

StrPath = str | os.PathLike[str]


def track(
    job: str, *, namespace: str | None = None, hub: StrPath | None = None, endpoint: str | None = None
) -> "Tracked":
    """Record the column lineage of the pandas, polars, pyarrow and SQL work in a `with` block, as one run."""
    from headwater.tracking.running import blocks, runs

    return blocks.Tracked(runs.new_run(job, "TASK", namespace, hub, endpoint))


def step(
    job: str,
    *,
    inputs: "Iterable[Named] | Named" = (),
    outputs: "Iterable[Named] | Named" = (),
    streaming: bool = False,
    every: float = 60,
    namespace: str | None = None,
    hub: StrPath | None = None,
    endpoint: str | None = None,
) -> "Step":
    """Record a block or a function as a run that reads and writes the assets named.

    A streaming step makes its edges at once, and reports its counts `every` so many seconds.
    """
    from headwater.tracking.running import runs, steps

    def new_run() -> runs.TrackedRun:
        return runs.new_run(job, "STEP", namespace, hub, endpoint)

    if not 0 < every < 1e6:
        raise UsageError(f"`every` is {every}.", hint="Give a number of seconds above 0 and below a million.")
    new_run()  # so that a wrong argument is refused here, and not when a decorated function is called
    return steps.Step(new_run, inputs, outputs, every if streaming else None)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext headwater` tracks the cells that run from then on."""
    from headwater.tracking.running import kernel

    kernel.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from headwater.tracking.running import kernel

    kernel.unload()
