"""`pull`."""

import inspect
import signal
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from headwater.cli.commands.intake.ingest import finish, tell_problem, tell_unless_warning, tell_warnings
from headwater.cli.options import AsJson, KafkaServer, ProjectNumber, Settings
from headwater.cli.terminal import pairs
from headwater.hub import connect
from headwater.hub.operations.intake.configured import configured_flags
from headwater.sources.registry import services, settings_of, spelled

_SERVICES = services()
_PREFIX = "setting_"


class CommandClass(TyperCommand):
    """Every service's flags are accepted, and the help shows only those of the service that is named."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if name := next((each for each in args if each in _SERVICES), None):
            self._describe(name)
        return super().parse_args(ctx, args)

    def _describe(self, name: str) -> None:
        source = _SERVICES[name]
        settings = {each.name: each for each in settings_of(source, pulling=True)}
        self.help = inspect.cleandoc(type(source).__doc__ or f"Fetch lineage from {name}.")
        self.epilog = None
        parameters: list[Any] = self.params
        for parameter in parameters:
            key = parameter.name.removeprefix(_PREFIX)
            if key == "service":
                parameter.metavar, parameter.hidden = name, True
            elif key in settings and (key == "url" or key != parameter.name):
                parameter.hidden = False
                parameter.help = settings[key].help + "  [required]" * settings[key].required
            elif key in ("url", "project_number", "kafka_server"):
                parameter.hidden = not {key, f"{key}.*"} & settings.keys()


def pull(
    context: typer.Context,
    service: Annotated[str, typer.Argument(metavar="SERVICE", help=f"One of {', '.join(_SERVICES)}.")],
    url: Annotated[str | None, typer.Argument(metavar="URL", help="Its address, if the service needs one.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep asking until stopped.")] = False,
    interval: Annotated[float, typer.Option(metavar="SECONDS", help="The pause between passes of --follow.")] = 60,
    set: Settings = None,
    project_number: ProjectNumber = None,
    kafka_server: KafkaServer = None,
    as_json: AsJson = False,
    **flags: str | None,
) -> None:
    """Fetch lineage from a service, such as BigQuery.

    The first pull stores the service's history, and each later one stores what is new. `headwater pull SERVICE --help`
    lists the flags of one service.

    $ headwater pull bigquery --project shop
    """
    given = configured_flags("pull", [service], url) | pairs("--set", set)
    given |= {name.removeprefix(_PREFIX): value for name, value in flags.items() if value is not None}
    if follow:  # so that a service manager's stop ends it as Ctrl-C does
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with connect(context.obj) as hub:
        report = hub.pull(
            service,
            url,
            follow=follow,
            interval=interval,
            set=given,
            project_number=project_number,
            kafka_server=kafka_server,
            on_problem=tell_problem if follow else tell_unless_warning,
        )
    if not follow:
        tell_warnings(report)
    finish(report, as_json)


def _with_flags(signature: inspect.Signature) -> inspect.Signature:
    """Gives `pull` a flag for each setting that a service declares, unless it has one of that name."""
    *own, _ = signature.parameters.values()
    taken = {"help", "json", *signature.parameters}
    names = dict.fromkeys(each.name for source in _SERVICES.values() for each in settings_of(source, pulling=True))
    flags = [
        inspect.Parameter(
            _PREFIX + name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[str | None, typer.Option(spelled(name), metavar="VALUE", hidden=True)],
        )
        for name in names
        if name.isidentifier() and name not in taken
    ]
    return signature.replace(parameters=[*own, *flags])


pull.__signature__ = _with_flags(inspect.signature(pull))  # type: ignore[attr-defined]
