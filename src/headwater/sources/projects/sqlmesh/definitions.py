"""The MODEL and AUDIT blocks of a file, and the `@model` functions of a Python one."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from headwater.sources.projects.sqlmesh import text as syntax

_HEADER = re.compile(rf"(?is)((?:\s|{syntax.COMMENT})*+)(model|audit)(?:\s|{syntax.COMMENT})*+\(")
_PROPERTY = re.compile(r"(?s)(\w+)\s*(?::?=)?\s*(.*)")
_COMMENT_MARKS = re.compile(r"(?m)^\s*(?:--+|/\*+|\*(?!/))\s*|\s*\*+/")


@dataclass
class SqlMeshDefinition:
    path: str
    properties: dict[str, str]
    """Each as SQL, by its name in lower case."""
    statements: list[str] = field(default_factory=list)
    """Empty for a seed, an external model and one in Python."""
    is_audit: bool = False
    is_python: bool = False
    variables: dict[str, str] = field(default_factory=dict)


def properties_of(text: str) -> dict[str, str]:
    found = (_PROPERTY.fullmatch(syntax.without_comments(each)) for each in syntax.split(text))
    return {each[1].lower(): each[2] for each in found if each}


def sql_definitions(path: str, text: str) -> list[SqlMeshDefinition]:
    """Raises ValueError."""
    found: list[SqlMeshDefinition] = []
    waiting = syntax.split(text, ";")[::-1]
    while waiting:
        if header := _HEADER.match(statement := waiting.pop()):
            end = syntax.closing(statement, header.end() - 1)
            comment = " ".join(_COMMENT_MARKS.sub(" ", header[1]).split())
            properties = {"description": syntax.literal(comment)} | properties_of(statement[header.end() : end])
            found.append(SqlMeshDefinition(path, properties, is_audit=header[2].lower() == "audit"))
            waiting += syntax.split(statement[end + 1 :], ";")  # its semicolon was left out
        elif found:
            found[-1].statements.append(statement)
    return found


def python_definitions(path: str, text: str) -> Iterator[SqlMeshDefinition]:
    """Only what is written out as a constant can be read. Raises SyntaxError or ValueError."""
    tree = ast.parse(text)
    assigned = [each for each in tree.body if isinstance(each, ast.Assign)]
    constants = {name.id: each.value for each in assigned for name in each.targets if isinstance(name, ast.Name)}

    def sql(node: ast.expr | None) -> str:
        node = constants.get(node.id, node) if isinstance(node, ast.Name) else node
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return f"({', '.join(f'{syntax.unquoted(sql(key))} {sql(value)}' for key, value in pairs)})"
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return f"({', '.join(filter(None, map(sql, node.elts)))})"
        return syntax.literal(node.value) if isinstance(node, ast.Constant) else ""

    for function in (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)):
        for call in _calls(function.decorator_list, "model"):
            stated = {each.arg: sql(each.value) for each in call.keywords if each.arg in _FROM_PYTHON}
            read = [sql(each.args[0]) for each in _calls([*ast.walk(tree)], "resolve_table", "table") if each.args]
            stated["depends_on"] = f"({', '.join([*syntax.items(stated.get('depends_on', '')), *filter(None, read)])})"
            usual = {"name": sql(call.args[0]) if call.args else "", "kind": "FULL"}
            described = {"description": syntax.literal(ast.get_docstring(function) or "")}
            yield SqlMeshDefinition(path, usual | described | stated, is_python=True)


_FROM_PYTHON = ("name", "columns", "column_descriptions", "depends_on", "description", "enabled", "owner", "tags")


def _calls(nodes: list[ast.AST] | list[ast.expr], *names: str) -> list[ast.Call]:
    calls = (each for each in nodes if isinstance(each, ast.Call))
    return [each for each in calls if getattr(each.func, "attr", getattr(each.func, "id", "")) in names]
