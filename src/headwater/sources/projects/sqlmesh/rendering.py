"""Turns definitions into models, whose SQL is plain."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import sqlglot
from sqlglot import exp

from headwater.sources.analysis import Table, templates
from headwater.sources.io import tabular
from headwater.sources.projects import models
from headwater.sources.projects.models import Model, ModelColumn, ModelKind
from headwater.sources.projects.reading import ProjectFiles
from headwater.sources.projects.sqlmesh import text as syntax
from headwater.sources.projects.sqlmesh.definitions import SqlMeshDefinition, properties_of
from headwater.sources.projects.sqlmesh.macros import Macros
from headwater.sources.projects.sqlmesh.text import items, unquoted

_QUERY = re.compile(r"(?i)[\s(]*(?:select|with|from|values)\b")
_JINJA = re.compile(r"(?is).*?\bJINJA_(?:QUERY|STATEMENT)_BEGIN\s*;(.*)\bJINJA_END\b.*")
_NO_STATEMENT = re.compile(r"(?is)ON_VIRTUAL_UPDATE_(?:BEGIN|END)|macro_\w+\(.*\)")
_NAME_PART = re.compile(r'"((?:""|[^"])*)"|([^.`\s\[\]]+)')
_NAMED_COLUMN = re.compile(rf"(?s)({syntax.QUOTED}|\w+)\s*(?::?=)?\s*(.*)")
_AUDIT = re.compile(r"(?s)(\w+)\s*(?:\((.*)\))?")
_AUDITED = re.compile(r"columns?|criteria|condition|\w+_column|column_\w+")
_KINDS: dict[str, ModelKind] = {"VIEW": "VIEW", "EMBEDDED": "VIEW", "FULL": "TABLE", "MANAGED": "TABLE"}
_KINDS |= {"SEED": "SEED", "EXTERNAL": "SOURCE"}
_QUERIED = ("TABLE", "VIEW", "INCREMENTAL")
_TIMES = [f"{edge}_{unit}" for edge in ("start", "end", "execution") for unit in ("ds", "date", "dt", "ts", "epoch")]
_FAILURES = (ValueError, IndexError, TypeError, RecursionError)


@dataclass
class Renderer:
    files: ProjectFiles
    variables: Mapping[str, str] = field(default_factory=dict)
    """As SQL."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """The properties of models that don't give them."""
    jinja_macros: str = ""

    def add(self, definitions: list[SqlMeshDefinition]) -> None:
        audits = {unquoted(each.properties.get("name", "")).lower(): each for each in definitions if each.is_audit}
        for definition in definitions:
            try:
                self.files.project.models += self._models(definition, audits)
            except _FAILURES as error:
                self.files.warn(definition.path, f"Its properties can't be read ({error}). Correct them.")

    def _models(self, definition: SqlMeshDefinition, audits: Mapping[str, SqlMeshDefinition]) -> Iterator[Model]:
        stated = {**self.defaults, **definition.properties}
        dialect = unquoted(stated.get("dialect", "")).lower() or self.files.project.dialect
        known = {**self.variables, "runtime_stage": "'evaluating'", "this_env": "'prod'", **definition.variables}
        if definition.is_audit:
            if _is_true(stated.get("standalone")):
                yield self._audit(unquoted(stated["name"]), definition.path, definition.statements, known, dialect)
            return
        for blueprint in _blueprints(Macros(known, dialect).expand(stated.get("blueprints", ""))):
            macros = Macros(known | blueprint, dialect)
            own = {key: macros.expand(value) for key, value in stated.items() if key != "blueprints"}
            if not _is_true(own.get("enabled", "true")):
                continue
            name = unquoted(own.get("name", "")) or _name_by_path(definition)
            model = self._described(definition, own, table_of(name), dialect)
            variables = known | blueprint | {"this_model": name}
            self._render(model, definition.statements, variables, name)
            model.sql = models.script(model.sql, *_history_columns(own.get("kind", ""), name))
            model.columns |= {} if own.get("column_descriptions") else _with_comments(model, dialect)
            yield model
            yield from self._audits(model, own.get("audits", ""), audits, variables)

    def _described(self, definition: SqlMeshDefinition, own: Mapping[str, str], table: Table, dialect: str) -> Model:
        kind, _, options = own.get("kind", "VIEW").partition("(")
        kind = unquoted(kind.strip()).upper()
        model = Model(str(table), definition.path, _KINDS.get(kind, "INCREMENTAL"), table, dialect=dialect)
        model.description, model.owner = unquoted(own.get("description", "")), unquoted(own.get("owner", ""))
        model.tags = list(map(unquoted, items(own.get("tags", ""))))
        model.refs = [table_of(unquoted(each)) for each in items(own.get("depends_on", ""))]
        model.columns = {name: ModelColumn(its or None) for name, its in _by_column(own.get("columns", "")).items()}
        if kind == "SEED" and not model.columns:
            model.columns = {name: ModelColumn() for name in self._seed_header(definition.path, options[:-1])}
        model.lists_every_column = bool(model.columns)
        for name, description in _by_column(own.get("column_descriptions", "")).items():
            model.columns.setdefault(name, ModelColumn()).description = description
        if definition.is_python:
            model.problems.append(models.not_compiled("A model in Python is not run, so it has no column lineage."))
        return model

    def _seed_header(self, model_path: str, options: str) -> list[str]:
        given = unquoted(properties_of(options).get("path", ""))
        path = posixpath.normpath(posixpath.join(posixpath.dirname(model_path), given))
        head = self.files.head(given.removeprefix("$root/") if given.startswith("$root/") else path)
        header = tabular.find_header(head, lambda cells: len(cells) > 1) or tabular.find_header(head, bool)
        return header.cells if header else []

    def _render(self, model: Model, statements: list[str], variables: Mapping[str, str], name: str) -> None:
        """Both sides of a condition that can't be decided count."""
        scripts, unknown = list[str](), dict[str, None]()
        try:
            for assumption in (True, False):
                macros = Macros(variables, model.dialect or "", assumption=assumption)
                expanded = (macros.expand(self._jinja(each, macros, model)) for each in statements)
                scripts += _filling(model.kind, name, [part for each in expanded for part in syntax.split(each, ";")])
                unknown |= macros.unknown
                if not macros.has_assumed:
                    break
        except _FAILURES as error:
            model.problems.append(models.not_compiled(f"Its macros can't be expanded ({error}).", anywhere=True))
        model.sql = models.script(*dict.fromkeys(scripts))
        if statements and not model.problems and model.kind in _QUERIED and f" {name} AS\n" not in model.sql:
            model.problems.append(models.not_compiled("No query was found in it.", anywhere=True))
        for macro in unknown:
            message = (
                f"The macro @{macro} builds SQL at run time, in Python. It is taken for a function of its arguments."
            )
            model.problems.append(models.not_compiled(message))

    def _jinja(self, statement: str, macros: Macros, model: Model) -> str:
        if not (block := _JINJA.fullmatch(statement)):
            return statement
        variables = {name: unquoted(value) for name, value in macros.variables.items()}
        text, problems = templates.render(self.jinja_macros + block[1], dict.fromkeys(_TIMES, "1970") | variables)
        model.problems += [models.not_compiled(cause, anywhere=text is None) for _, cause in problems]
        return text or ""

    def _audits(
        self, model: Model, listed: str, defined: Mapping[str, SqlMeshDefinition], variables: Mapping[str, str]
    ) -> Iterator[Model]:
        """A model's audits of one name are one job. A built-in one reads the columns that its arguments name."""
        tests: dict[str, list[Model]] = {}
        for call in filter(None, map(_AUDIT.fullmatch, items(listed))):
            name, given = call[1].lower(), syntax.arguments(syntax.split(call[2] or ""))[1]
            audit = defined.get(name)
            if audit:
                given = properties_of(", ".join(items(audit.properties.get("defaults", "")))) | given
            used = [each for key, value in given.items() if _AUDITED.fullmatch(key) for each in items(value)]
            conditions = " OR ".join(f"({each}) IS NULL" for each in used) or "TRUE"
            statements = audit.statements if audit else [f"SELECT 1 FROM @this_model WHERE {conditions}"]
            lists = {key: ", ".join(items(value)) for key, value in given.items() if key == "columns"}
            known, dialect = {**variables, **given, **lists}, model.dialect or ""
            tests.setdefault(name, []).append(
                self._audit(f"{model.name}.{name}", model.path, statements, known, dialect)
            )
        for first, *others in tests.values():
            first.sql, first.refs = (
                models.script(first.sql, *(each.sql for each in others)),
                [*filter(None, [model.table])],
            )
            yield first

    def _audit(self, name: str, path: str, statements: list[str], variables: Mapping[str, str], dialect: str) -> Model:
        test = Model(name, path, "TEST", dialect=dialect)
        self._render(test, statements, variables, name)
        return test


def table_of(name: str) -> Table:
    parts = _NAME_PART.findall(name)
    return Table(tuple(quoted or plain for quoted, plain in parts), tuple(bool(quoted) for quoted, _ in parts))


def _filling(kind: ModelKind, name: str, statements: list[str]) -> Iterator[str]:
    """The query fills the model's table, and the statements around it stay as they are."""
    for statement in statements:
        code = syntax.without_comments(statement)
        if not _QUERY.match(code):
            yield "" if _NO_STATEMENT.fullmatch(code) else statement
        elif kind == "TEST":
            yield models.failure_count(statement)
        else:
            yield models.creation(kind, name, statement)
            yield models.insertion(name, statement) if kind == "INCREMENTAL" else ""


def _history_columns(kind: str, name: str) -> list[str]:
    """SQLMesh adds these to a slowly changing dimension."""
    options = properties_of(kind.partition("(")[2][:-1])
    added = (unquoted(options.get(f"{each}_name", each)) for each in ("valid_from", "valid_to"))
    return [f"ALTER TABLE {name} ADD COLUMN {each} TIMESTAMP" for each in added if "SCD_TYPE_2" in kind.upper()]


def _is_true(value: str | None) -> bool:
    return unquoted(value or "false").lower() not in ("false", "0")


def _name_by_path(definition: SqlMeshDefinition) -> str:
    """As with the setting `infer_names`."""
    parts = PurePosixPath(definition.path).with_suffix("").parts
    if definition.is_python or "models" not in parts[:-2]:
        raise ValueError("it has no name that is a constant")
    return ".".join(parts[parts.index("models") + 1 :][-3:])


def _blueprints(text: str) -> list[dict[str, str]]:
    if "macro_" in text:
        raise ValueError("its blueprints come from Python, which is not run")
    listed = items(text)
    each_listed = [listed] if syntax.arguments(listed)[1] else map(items, listed)
    return [syntax.arguments(each)[1] for each in each_listed] or [{}]


def _by_column(text: str) -> dict[str, str]:
    return {unquoted(found[1]): unquoted(found[2]) for found in map(_NAMED_COLUMN.fullmatch, items(text)) if found}


def _with_comments(model: Model, dialect: str) -> dict[str, ModelColumn]:
    """A comment after a column of the query describes it."""
    if "--" not in model.sql and "/*" not in model.sql:
        return {}
    try:
        query = sqlglot.parse_one(next(each for each in syntax.split(model.sql, ";") if each[:6] == "CREATE"), dialect)
    except (sqlglot.errors.SqlglotError, StopIteration, ValueError, RecursionError):
        return {}
    selected = query.expression.selects if isinstance(query.expression, exp.Query) else []
    return {
        name: ModelColumn(model.columns.get(name, ModelColumn()).type, each.comments[-1].strip())
        for each in selected
        if each.comments and (name := each.output_name) and (name in model.columns or not model.lists_every_column)
    }
