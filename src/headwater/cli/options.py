"""The arguments and flags that several commands take, and how flags are passed on."""

from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
AssetName = Annotated[
    str, typer.Argument(metavar="ASSET", help="A full name, a URI, a path, or the end of a name if that is unique.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Don't ask for confirmation.")]
Dialect = Annotated[str | None, typer.Option(metavar="NAME", help="The SQL files' dialect.")]
Namespace = Annotated[
    str | None, typer.Option(metavar="URI", help="The server that has the tables, such as postgres://db:5432.")
]
Default = Annotated[str | None, typer.Option(metavar="NAME", help="Used for table names in SQL that leave it out.")]
Variables = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="Fills a placeholder in SQL, such as ${KEY}.")
]
TargetPattern = Annotated[
    str | None,
    typer.Option(metavar="PATTERN", help="Names the table that a SELECT fills, such as '{schema}/{table}.sql'."),
]
Settings = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Any other setting of a source.")]
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="For text with no byte-order mark, such as cp1252.  [default: utf-8]"),
]
ProjectNumber = Annotated[
    list[str] | None, typer.Option(metavar="NUMBER=ID", help="A Google Cloud project's id, for payloads that lack it.")
]
KafkaServer = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Kafka Connect's broker, which is part of its topics' names.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the messages, and send none.")]
Webhooks = Annotated[
    list[str] | None,
    typer.Option(metavar="[OWNER=]URL", help="A Slack-compatible webhook, for one owner or for all."),
]
Smtp = Annotated[str | None, typer.Option(metavar="URL", help="smtp://[USER:PASSWORD@]HOST[:PORT], or smtps://.")]
MailFrom = Annotated[str | None, typer.Option(metavar="ADDRESS", help="The mail's sender.")]


def configured(context: typer.Context, of_source: dict[str, Any]) -> dict[str, Any]:
    """A source's flags, without those that the command line gives."""
    typed = {name for name in context.params if getattr(context.get_parameter_source(name), "name", "") != "DEFAULT"}
    return {name: value for name, value in of_source.items() if name not in typed}


def flags(context: typer.Context, **instead: object) -> dict[str, Any]:
    """The command's flags, for the `Hub` method whose keywords have the same names. One with no value is left out."""
    names = [each.name for each in context.command.params if each.param_type_name == "option"]
    given = {name: context.params[name] for name in names if name and name != "as_json"} | instead
    return {name: value for name, value in given.items() if value not in (None, ())}
