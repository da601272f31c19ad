"""`serve` and `demo`."""

import gc
import ipaddress
import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from headwater.cli.intake import KafkaServer, ProjectNumber
from headwater.cli.publishing import Places, publishing
from headwater.cli.reasoning import diagnosis_in_words
from headwater.cli.terminal import show, tell
from headwater.cli.tree import tree
from headwater.hub import connect, is_remote, location_of
from headwater.model.errors import UsageError
from headwater.model.names.credentials import without_credentials
from headwater.settings import Settings, load

Host = Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 takes any free one.")]

_LOOPBACK, _PORT = "127.0.0.1", 8000
_DEMO_HUB = "headwater-demo.db"


def serve(
    context: typer.Context,
    host: Host = _LOOPBACK,
    port: Port = _PORT,
    project_number: ProjectNumber = None,
    kafka_server: KafkaServer = None,
    publish: Places = None,
) -> None:
    """Take OpenLineage events and Google's pushes, and answer questions, over HTTP."""
    settings = load(project_number=project_number, kafka_server=kafka_server, publish=publish or None)
    _serve(location_of(context.obj), host, port, settings)


def _serve(location: str, host: str, port: int, settings: Settings) -> None:
    from headwater.hub.embedded import EmbeddedHub
    from headwater.server import running

    if is_remote(location):
        hint = "Give --hub a SQLite file or a postgresql:// URL."
        raise UsageError("That hub is a server already.", where=without_credentials(location), hint=hint)
    with (
        running.listen(host, port) as listener,
        EmbeddedHub(location, sender="http") as hub,
        publishing(hub, settings.publish),
    ):
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        tell(f"Serving {without_credentials(location)} at {url} (Ctrl-C stops it).")
        if not ipaddress.ip_address(address).is_loopback:
            tell("warning: there is no access control, so anyone who can reach this address can read and write.")
        gc.freeze()
        running.run(hub, listener, settings)


def demo(
    context: typer.Context,
    host: Host = _LOOPBACK,
    port: Port = _PORT,
    serve: Annotated[bool, typer.Option(help="Serve the hub once it is loaded.")] = True,
) -> None:
    """Load an invented company, print a trace and a diagnosis, and serve it.

    It goes into headwater-demo.db, unless --hub names another hub.
    """
    from headwater import demo as company

    location = context.obj or _DEMO_HUB
    with connect(location) as hub, tempfile.TemporaryDirectory() as folder:
        report = hub.ingest(company.write_files(Path(folder)), set=company.SETTINGS)
        tell(f"Loaded {report.accepted + report.duplicates:,} events: two weeks of an invented company.")
        tell(company.sensors.run(location))
        for column in (None, company.TRACED_COLUMN):
            show(f"$ headwater upstream {company.TRACED_TABLE}" + (f" --column {column}" if column else ""))
            for line in tree(hub.upstream(company.TRACED_TABLE, column=column)):
                typer.echo(line)
            typer.echo()
        hub.annotate(**company.incident.manual_change(company.next_night()))
        show(f"$ headwater why {company.incident.REPORT} --column completion_rate")
        for line in diagnosis_in_words(hub.why(company.incident.REPORT, column="completion_rate")):
            show(line)
    hub_flag = f"--hub {shlex.quote(without_credentials(location))}"
    tell(f"Try: headwater {hub_flag} impact raw_customers --column region")
    if serve and not is_remote(location):
        _serve(location, host, port, load(publish=[]))  # an invented company belongs in nobody's catalog
