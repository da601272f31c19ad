"""`headwater run`: replaces this process with a new Python that runs the script as `__main__`."""

# ruff: noqa: SLF001 - only runpy's private function runs a module as `python -m` does

import atexit
import gc
import os
import pickle
import runpy
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any, NamedTuple, NoReturn

import msgspec

from headwater.tracking.capture.hidden import IS_SUPPORTED, SHOWN, UNSUPPORTED, hidden
from headwater.tracking.capture.recording import Recording
from headwater.tracking.running import blocks, events, runs
from headwater.tracking.running.runs import TrackedRun
from headwater.tracking.running.sending import WAIT_SECONDS
from headwater.tracking.script import sites

_PLAN = "HEADWATER_RUN_PLAN"
_INTERRUPTED = 130
# The script's folder must not come before Headwater is imported, and this frame must not be in its tracebacks.
_BOOT = f"""\
try:
    if not __import__('sys').flags.safe_path: del __import__('sys').path[0]
    __import__('gc').disable()
    __import__('headwater.hub.hub')
    __import__({__name__!r}, fromlist='_').main()
except BaseException:
    __import__('sys').exc_info()[1].__traceback__ = __import__('sys').exc_info()[2].tb_next
    raise
"""


class Launch(NamedTuple):
    run: TrackedRun
    is_module: bool
    quiet: bool
    as_json: bool


def become(plan: Launch, arguments: list[str]) -> NoReturn:
    """The process keeps its id, so signals and the exit status need no passing on."""
    if not IS_SUPPORTED:
        summary = _as_json(plan.run, Recording(), is_sent=False) | {"gaps": [UNSUPPORTED]}
        _tell(msgspec.json.encode(summary).decode() if plan.as_json else f"headwater: warning: {UNSUPPORTED}")
        if plan.run.kind == "NOTEBOOK":
            sys.argv[:], sys.path[0] = arguments, ""
            sys.exit(_run_notebook(None))
        _replace_process([sys.executable, *(["-m"] if plan.is_module else ["--"]), *arguments], dict(os.environ))
    blocks.guarded(lambda: plan.run.emit("START"))
    if not plan.run.receiver.is_file:  # opening a file twice would double what a short script pays
        blocks.guarded(lambda: plan.run.queue.send(WAIT_SECONDS / 2))
    _replace_process([sys.executable, "-c", _BOOT, *arguments], os.environ | {_PLAN: pickle.dumps(plan).hex()})


def _replace_process(command: list[str], environment: dict[str, str]) -> NoReturn:
    sys.stdout.flush()
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    import subprocess

    sys.exit(subprocess.call(command, env=environment))


class _Ending:
    def __init__(self, plan: Launch) -> None:
        self.plan, self.recording = plan, blocks.begin(plan.run, {})
        self.error: BaseException | None = None

    def report(self) -> None:
        blocks.guarded(self._report)
        if type(self.error).__name__ == "KeyboardInterrupt":
            # Python ends by SIGINT if the last text that it ran was interrupted, and our imports have run others.
            with suppress(KeyboardInterrupt):
                exec("raise KeyboardInterrupt")

    def _report(self) -> None:
        run, found = self.plan.run, self.recording
        self.recording = found = blocks.finish(run, found, self.error)
        if found.process != os.getpid():
            return
        is_sent = run.queue.send(WAIT_SECONDS)
        if self.plan.as_json:
            _tell(msgspec.json.encode(_as_json(run, found, is_sent)).decode())
        elif not self.plan.quiet:
            for line in [*events.summary(found), *run.queue.complaints(is_sent=is_sent)]:
                _tell(events.printable(line))


def _as_json(run: TrackedRun, found: Recording, is_sent: bool) -> dict[str, Any]:
    inputs, outputs = (sorted({each.fqn for each in side}) for side in (found.inputs, found.outputs))
    gaps = list(events.summary(found))
    return {"job": run.name, "run_id": run.id, "inputs": inputs, "outputs": outputs, "gaps": gaps, "sent": is_sent}


def _tell(line: str) -> None:
    for stream in (sys.stdout, sys.stderr):
        blocks.guarded(stream.flush)
    os.write(2, line.encode(errors="replace") + b"\n")


def _main_namespace(path: str) -> dict[str, Any]:
    members = vars(sys.modules["__main__"])
    members.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    return members


def _arrange(plan: Launch) -> _Ending | None:
    del sys.argv[0]
    target = sys.argv[0]
    sys.orig_argv[1:] = ["-m"] * plan.is_module + sys.argv
    if plan.is_module:
        sites.packages += [os.path.join(folder, target.partition(".")[0]) for folder in sys.path]
    if not sys.flags.safe_path or not (plan.is_module or _is_plain_file(target)):
        folder = os.path.dirname(os.path.realpath(target)) if _is_plain_file(target) else os.path.abspath(target)
        sys.path.insert(0, os.getcwd() if plan.is_module else folder)
    runs.whole_process.append(plan.run)
    gc.freeze()  # so that the script's collections don't go through all that Headwater has imported
    gc.enable()  # it was off while Headwater was imported, which leaves no garbage
    made: list[_Ending] = []
    blocks.guarded(lambda: made.append(_Ending(plan)))
    for ending in made:  # registered first, so it runs after the script's threads and its own handlers
        atexit.register(ending.report)
    return next(iter(made), None)


def _is_plain_file(path: str) -> bool:
    return os.path.isfile(path) and not path.endswith((".zip", ".pyz"))


def _run_notebook(ending: _Ending | None) -> int:
    from headwater.tracking.notebooks.execution import execute

    error = execute(sys.argv[0], is_tracked=ending is not None)
    if ending and error:
        ending.error = runs.detached(error)
    return 0 if error is None else _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


@hidden
def main() -> None:
    ending = None
    try:
        plan: Launch = pickle.loads(bytes.fromhex(os.environ.pop(_PLAN)))
        ending = _arrange(plan)
        target = sys.argv[0]
        if plan.is_module:
            sys.argv[0] = "-m"
            runpy._run_module_as_main(target)  # type: ignore[attr-defined]
        elif plan.run.kind == "NOTEBOOK":
            sys.exit(_run_notebook(ending))
        elif _is_plain_file(target):
            path = os.path.join(os.getcwd(), target)
            with open(path, "rb") as file:
                code = compile(file.read(), path, "exec", dont_inherit=True)
            exec(code, _main_namespace(path))
        else:
            runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
    except BaseException as error:
        if ending and not ending.error:
            ending.error = runs.detached(error)
        raise
    finally:
        _ = SHOWN
