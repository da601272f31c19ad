"""`export`."""

from typing import Annotated

import typer

from headwater.cli.terminal import AsJson, counted, existing_hub, show, show_json


def export(
    context: typer.Context,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="Made if it doesn't exist.")],
    format: Annotated[str, typer.Option(metavar="csv", help="The files' format.")] = "csv",
    as_json: AsJson = False,
) -> None:
    """Write the assets, relationships and runs as files."""
    with existing_hub(context) as hub:
        report = hub.export(folder, format=format)
    if as_json:
        show_json(report)
        return
    for name, rows in report.rows.items():
        show(f"{report.folder}/{name}: {counted(rows, 'row')}")
