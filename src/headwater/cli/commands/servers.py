"""`serve`, `demo` and `mcp`."""

import gc
import logging
import shlex
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from headwater.cli import logs
from headwater.cli.commands.publishing import Destinations, publishing
from headwater.cli.commands.questions.explain import explanation_in_words
from headwater.cli.commands.questions.why import diagnosis_in_words
from headwater.cli.options import KafkaServer, ProjectNumber, flags
from headwater.cli.render.tree import tree
from headwater.cli.terminal import existing_hub, show, tell
from headwater.hub import connect, is_remote, location_of
from headwater.hub.hub import Hub
from headwater.model.errors import UsageError, missing_extra
from headwater.model.names.credentials import without_credentials
from headwater.settings import Settings, load

Host = Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")]
_PORT_HELP = "The port; 0 takes any free one."
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help=_PORT_HELP)]
OidcIssuer = Annotated[list[str] | None, typer.Option(metavar="URL", help="Accept this issuer's OIDC tokens.")]
OidcAudience = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="The audience that OIDC tokens must have.")
]
OidcPrincipal = Annotated[
    list[str] | None,
    typer.Option(metavar="WHO=ROLE", help="A caller's role; namespace=PATTERN and assets=PATTERN may follow."),
]
AllowOpen = Annotated[bool, typer.Option("--allow-open", help="Serve a hub that has no token to the network.")]
AllowHost = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A host name for a hub with no token.")]

_LOOPBACK, _PORT = "127.0.0.1", 8000
_DEMO_HUB = "headwater-demo.db"

_logger = logging.getLogger(__name__)


def serve(
    context: typer.Context,
    host: Host = _LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", envvar="PORT", help=_PORT_HELP)] = _PORT,
    project_number: ProjectNumber = None,
    kafka_server: KafkaServer = None,
    publish: Destinations = None,
    oidc_issuer: OidcIssuer = None,
    oidc_audience: OidcAudience = None,
    oidc_principal: OidcPrincipal = None,
    allow_open: AllowOpen = False,
    allow_host: AllowHost = None,
    log_format: logs.LogFormat = None,
    log_level: logs.LogLevel = None,
) -> None:
    """Serve the web page and the HTTP API.

    The server takes OpenLineage events and Google Cloud's push messages, and answers questions.

    $ headwater serve --port 8080
    """
    settings = load(**flags(context, host=None, port=None, allow_open=allow_open or None))
    _serve(location_of(context.obj), host, port, settings)


def _serve(location: str, host: str, port: int, settings: Settings) -> None:
    from headwater.hub.embedded import EmbeddedBackend
    from headwater.server import running
    from headwater.server.access.open_hub import check_access

    if is_remote(location):
        hint = "Give --hub a SQLite file or a postgresql:// URL."
        raise UsageError("That hub is a server already.", where=without_credentials(location), hint=hint)
    logs.set_up(settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the server is up and has its own way to stop
    with (
        running.bound(host, port) as listener,
        EmbeddedBackend(location, sender="http") as backend,
        ExitStack() as stack,
    ):
        address, port = listener.getsockname()[:2]
        warning = check_access(backend.store, settings, address)
        publishers = stack.enter_context(publishing(backend, settings.publish))
        server = running.server_of(backend, settings, publishers)
        running.listen(listener)
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        _logger.info("Serving %s at %s (Ctrl-C stops it).", without_credentials(location), url)
        if warning:
            _logger.warning("%s", warning[0].upper() + warning[1:])
        if not (backend.store.is_file or settings.key_file):
            _logger.warning("No key_file is set, so only the machine that seals first can seal and sign receipts.")
        gc.freeze()
        gc.set_threshold(20_000)
        sys.setswitchinterval(0.0002)  # or a question would wait 5 ms for the intake after each of its statements
        running.run(server, listener)


def demo(
    context: typer.Context,
    host: Host = _LOOPBACK,
    port: Port = _PORT,
    serve: Annotated[bool, typer.Option(help="Serve the hub once it is loaded.")] = True,
    allow_open: AllowOpen = False,
) -> None:
    """Load an invented company's lineage and serve it.

    It first prints a trace, and the cause of a wrong number. The hub is headwater-demo.db, unless --hub names another.

    $ headwater demo --no-serve
    """
    from headwater import demo as company

    location = context.obj or _DEMO_HUB
    with connect(location) as hub, tempfile.TemporaryDirectory() as folder:
        source = context.find_root().get_parameter_source("hub")
        is_from_variable = source is not None and source.name == "ENVIRONMENT"
        if is_from_variable and hub.search("", limit=1).hits and not hub.search(company.TRACED_TABLE, limit=1).hits:
            what = "HEADWATER_HUB names a hub that is in use, and the invented company would stay in it."
            hint = f"Give --hub {_DEMO_HUB}, or name that hub with --hub if you mean it."
            raise UsageError(what, where=without_credentials(location), hint=hint)
        dated = company.SETTINGS | {"declared_at": str(company.first_day())}
        report = hub.ingest(company.write_files(Path(folder)), set=dated)
        tell(f"Loaded {report.accepted + report.duplicates:,} events: two weeks of an invented company.")
        tell(company.sensors.run(location))
        for column in (None, company.TRACED_COLUMN):
            show(f"$ headwater upstream {company.TRACED_TABLE}" + (f" --column {column}" if column else ""))
            for line in tree(hub.upstream(company.TRACED_TABLE, column=column)):
                typer.echo(line)
            typer.echo()
        _show_incident(hub, Path(folder))
    hub_flag = f"--hub {shlex.quote(without_credentials(location))}"
    tell(f"Try: headwater {hub_flag} impact raw_customers --column region")
    if serve and not is_remote(location):
        # An invented company belongs in nobody's catalog.
        _serve(location, host, port, load(publish=[], log_format="text", allow_open=allow_open or None))


def _show_incident(hub: Hub, folder: Path) -> None:
    from headwater.demo import incident, next_night

    missions = incident.Missions(next_night(), folder)
    for night in missions.nights():
        hub.profile(missions.path, at=night)
    hub.ingest(missions.write_files(folder), set=missions.settings)
    tell(f"Ran two weeks of nights on {missions.path.name}, and profiled it after each.")
    asked, where = f"{incident.REPORT} --column {incident.COLUMN}", f"week = '{missions.week}'"
    diagnosis = hub.why(incident.REPORT, column=incident.COLUMN)
    explanation = hub.explain(incident.REPORT, column=incident.COLUMN, where=where, connect=missions.path)
    lines = [f"$ headwater why {asked}", *diagnosis_in_words(diagnosis), ""]
    lines.append(f'$ headwater explain {asked} --where "{where}" --connect {missions.path.name}')
    for line in [*lines, *explanation_in_words(explanation, was_run=True, with_queries=False)]:
        show(line)


def mcp(context: typer.Context) -> None:
    """Answer an AI assistant's questions over MCP.

    The tools are read-only, and are served on standard input and output.

    $ headwater --hub https://lineage.example.com mcp
    """
    try:
        from headwater.mcp_server.tools import create_server
    except ImportError:
        raise missing_extra("mcp", "`headwater mcp`") from None

    with existing_hub(context) as hub:
        create_server(hub).run("stdio")
