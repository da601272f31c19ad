"""The public surface as lines of `OWNER: FACT`, each of which a program may rely on.

A fact that begins with `needs` binds the caller, so it may go but not come. Every other may come but not go.
Only the facts whose names the user docs show are promised.
"""

import asyncio
import dataclasses
import enum
import inspect
import re
import tempfile
import typing
from importlib.metadata import distribution
from pathlib import Path

import msgspec
import typer

import headwater
import headwater.sources
from headwater.answers.catalog.tables import HEADERS
from headwater.cli import app
from headwater.hub.embedded import EmbeddedBackend
from headwater.mcp_server.tools import create_server
from headwater.server.app import create_app
from headwater.settings import Settings
from headwater.sources.registry import load_sources
from tests.support.checkout import ROOT

SNAPSHOT = Path(__file__).with_name("surface.txt")

_FOR_DEVELOPERS = ("architecture.md", "development.md", "performance.md", "storage.md")
_PAGES = [ROOT / "README.md", *(page for page in ROOT.glob("docs/*.md") if page.name not in _FOR_DEVELOPERS)]
_WORDS = {word for page in _PAGES for word in re.findall(r"[\w-]+", page.read_text("utf-8"))}
_SHOWN = _WORDS | {"argument", "arguments", "keywords", "__enter__", "__init__"}
_EXPORTED = {name: getattr(module, name) for module in (headwater, headwater.sources) for name in module.__all__}


def current():
    return {*_command("headwater", typer.main.get_command(app)), *_routes(), *_tools(), *python_names(), *_the_rest()}


def shown(lines):
    def is_shown(line):
        owner, _, fact = line.partition(": ")
        name = re.match(r"(?:has|takes|gives field) ([^ ,]+)|", fact)[1] or ""
        return _SHOWN.issuperset(re.findall(r"[\w-]+", re.sub(r"{.*?}", "", f"{owner.partition(' ')[2]} {name}")))

    return set(filter(is_shown, lines))


def recorded():
    return set(SNAPSHOT.read_text("utf-8").splitlines())


def broken(old, new):
    owners = {line.partition(": ")[0] for line in old}
    gone = [f"gone: {line}" for line in old - new if ": needs " not in line]
    return sorted(gone + [f"new: {x}" for x in new - old if ": needs " in x and x.partition(": ")[0] in owners])


def _command(name, command):
    owner = f"command {name}"
    yield f"{owner}: exists"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        spellings = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts + each.secondary_opts
        for spelling in spellings:
            yield f"{owner}: takes {spelling}" + " with no value" * getattr(each, "is_flag", False)
        hint = _hints(inspect.unwrap(command.callback)).get(each.name)
        choices = [kind for kind in (hint, *typing.get_args(hint)) if isinstance(kind, enum.EnumType)]
        facts = [f"as {choice}" for kind in choices for choice in kind]
        facts += ["many times"] * (each.multiple or each.nargs == -1)
        facts += [f"from {each.envvar}"] * bool(each.envvar)
        if each.default is not None and each.default is not False:
            facts.append(f"by default {each.default}")
        yield from (f"{owner}: takes {spellings[0]} {fact}" for fact in facts)
        if each.required:
            yield f"{owner}: needs {spellings[0]}"
    for inner in getattr(command, "commands", ()):
        yield from _command(f"{name} {inner}".removeprefix("headwater "), command.get_command(None, inner))


def _shape(schema):
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(sorted(set(map(_shape, options))))
    if inner := schema.get("items") or schema.get("additionalProperties"):
        return f"{schema.get('type')} of ({_shape(inner) if isinstance(inner, dict) else 'any'})"
    unnamed = "object" if "$ref" in schema else "string" if "enum" in schema else "any"
    return schema.get("format") or schema.get("type") or unnamed


def _parts(schema):
    """The schema, its alternatives, and those of its items."""
    inner = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    inner += [each for each in (schema.get("items"), schema.get("additionalProperties")) if isinstance(each, dict)]
    return [schema, *(part for each in inner for part in _parts(each))]


def _fields(schema, schemas, above=()):
    """By their paths, since a program never sees the names of the classes."""
    for name in {part["$ref"].rpartition("/")[2] for part in _parts(schema) if "$ref" in part} - set(above):
        for field, shape in schemas[name].get("properties", {}).items():
            yield field, shape, field in schemas[name].get("required", ())
            for path, inner, _ in _fields(shape, schemas, (*above, name)):
                yield f"{field}.{path}", inner, False


def _body(owner, verb, body, schemas):
    for path, shape, is_required in _fields(body.get("schema", {}), schemas):
        yield f"{owner}: {verb} {path}, {_shape(shape)}"
        yield from (f"{owner}: {verb} {path} as {each}" for part in _parts(shape) for each in part.get("enum", ()))
        yield from [f"{owner}: needs {path}"] * (is_required and verb == "takes")


def _routes():
    with tempfile.TemporaryDirectory() as folder, EmbeddedBackend(f"{folder}/hub.db") as backend:
        document = create_app(backend).openapi()
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        owner = f"route {path}"
        for method, route in methods.items():
            yield f"{owner}: answers {method.upper()}"
            for each in route.get("parameters", ()):
                yield f"{owner}: takes {each['name']} in the {each['in']} of a {method.upper()}"
                yield from [f"{owner}: needs {each['name']}"] * bool(each.get("required"))
            for media, body in route.get("requestBody", {}).get("content", {}).items():
                yield f"{owner}: accepts {media}"
                yield from _body(owner, "takes", body, schemas)
            for status, reply in route["responses"].items():
                for media, body in reply.get("content", {}).items() if status.startswith("2") else ():
                    yield f"{owner}: gives {status} {media}, {_shape(body.get('schema', {}))}"
                    yield from _body(owner, "gives field", body, schemas)


def _tools():
    for tool in asyncio.run(create_server(None).list_tools()):
        yield f"mcp {tool.name}: exists"
        yield from (f"mcp {tool.name}: takes {name}" for name in tool.input_schema["properties"])
        yield from (f"mcp {tool.name}: needs {name}" for name in tool.input_schema.get("required", ()))


def python_names():
    for module in (headwater, headwater.sources):
        yield from (f"python {module.__name__}: has {name}" for name in module.__all__)
    for name, value in _EXPORTED.items():
        if inspect.isfunction(value):
            yield from _function(f"python {name}()", value)
        elif inspect.isclass(value) and not typing.get_origin(value):
            yield from _class(name, value)


def _kind(hint):
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return "str"
    if origin is typing.Annotated:
        return _kind(parts[0])
    if parts:
        inner = [_kind(part) for part in parts]
        is_union = origin.__name__ in ("Union", "UnionType")
        return " | ".join(sorted(set(inner))) if is_union else f"{origin.__name__}[{', '.join(inner)}]"
    if inspect.isclass(hint) and hint.__module__.startswith("headwater") and hint not in _EXPORTED.values():
        return "object"
    return "None" if hint is type(None) else getattr(hint, "__name__", "...")


def _function(owner, function):
    given = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(given, 1):
        name = {each.VAR_POSITIONAL: "*arguments", each.VAR_KEYWORD: "**keywords"}.get(each.kind, each.name)
        yield f"{owner}: takes {name}"
        if each.kind <= each.POSITIONAL_OR_KEYWORD:
            yield f"{owner}: takes {name} in place {place}"
        if each.default is each.empty:
            yield from [f"{owner}: needs {name}"] * (name == each.name)
        elif each.default is not None and isinstance(each.default, str | int | float | tuple):
            yield f"{owner}: takes {name} by default {each.default!r}"
    if inspect.isfunction(function):
        yield f"{owner}: gives {_kind(_hints(function).get('return', type(None)))}"


def _class(name, kind):
    owner = f"python {name}"
    for base in kind.__mro__[1:] if issubclass(kind, Exception) else ():
        yield f"{owner}: is a {base.__name__}"
    for field, hint in _hints(kind).items():
        if not field.startswith("_"):
            yield f"{owner}: has {field}, {_kind(hint)}"
    is_record = dataclasses.is_dataclass(kind) or issubclass(kind, msgspec.Struct | tuple)
    if is_record and name in headwater.sources.__all__:
        yield from _function(f"{owner}()", kind)  # a source makes these
    for field, member in inspect.getmembers(kind):
        is_own = inspect.isfunction(member) and member.__module__.startswith("headwater")
        if is_own and _is_for_users(kind, field):
            yield from _function(f"{owner}.{field}()", member)
        elif isinstance(member, property) and not field.startswith("_"):
            yield f"{owner}: has {field}"


def _is_for_users(kind, method):
    if method.startswith("_"):
        return method == "__enter__" or (method == "__init__" and issubclass(kind, Exception))
    return not issubclass(kind, msgspec.Struct)  # a result promises its fields alone


def _hints(value):
    try:
        return typing.get_type_hints(value, localns=_EXPORTED if inspect.isfunction(value) else None)
    except NameError:  # of a name that is imported for type checking alone
        return {}


def _the_rest():
    installed = distribution("headwater")
    yield from (f"program: has {each.name}" for each in installed.entry_points.select(group="console_scripts"))
    yield from (f"formats: has {name}" for name in load_sources(None))
    yield from (f"extras: has {name}" for name in installed.metadata.get_all("Provides-Extra"))
    yield from (f"settings: has {name}" for name in Settings.__struct_fields__)
    yield from (f"environment: has HEADWATER_{name.upper()}" for name in Settings.__struct_fields__)
    yield from (f"export {table}: has {column}" for table, columns in HEADERS.items() for column in columns)
    source = "".join(path.read_text("utf-8") for path in Path(headwater.__file__).parent.rglob("*.py"))
    variables = re.findall(r'"(HEADWATER_[A-Z_]+)"', source)
    yield from (f"environment: has {name}" for name in variables)
