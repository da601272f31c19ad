"""Finds the sources: those in the folders of this package, and plug-ins. Checks the settings that they are given."""

import fnmatch
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from importlib import import_module, metadata, resources

from headwater.model.errors import UsageError, shortened
from headwater.sources.interface import Setting, Source

GROUP = "headwater.sources"
_READING = ("read_files", "read_record", "unwrap")
# These claim any file of SQL, and whatever looks at all like an event, to say what is wrong with it.
_LAST_ASKED = ("sql", "openlineage")


def overrides(source: Source, method: str) -> bool:
    return getattr(type(source), method, None) is not getattr(Source, method)


def load_sources(format: str | None) -> dict[str, Source]:
    """Those that read files or records, in the order in which they are asked. With a `format`, that one alone."""
    found = _load(format, _READING)
    if format is not None and not found:
        known = sorted(_load(None, _READING, skip_broken=True))
        raise UsageError(f"There is no format {shortened(format)!r}.", hint="These are installed:", candidates=known)
    return dict(sorted(found.items(), key=lambda each: (each[0] in _LAST_ASKED, each[0])))


def load_wrappers(asked: Mapping[str, Source] | None) -> list[Source]:
    """Those of the sources that unwrap, or with None, all that are installed."""
    sources = asked or _load(None, ["unwrap"], skip_broken=True)
    return [source for source in sources.values() if overrides(source, "unwrap")]


def services() -> dict[str, Source]:
    """Those that can pull."""
    return dict(sorted(_load(None, ["pull"], skip_broken=True).items()))


def load_service(name: str, given: Collection[str], settings: Mapping[str, str]) -> Source:
    """`given` has the keys that the user named for this pull, and `settings` all that the source will see."""
    if (source := _load(name, ["pull"]).get(name)) is None:
        raise UsageError(f"There is no service {shortened(name)!r}.", hint="These exist:", candidates=list(services()))
    known = settings_of(source, pulling=True)
    if (key := first_unknown([key for key in given if settings[key]], known)) is not None:
        listed = [f"{spelled(each.name)}  {each.help}".rstrip() for each in known]
        hint = "It takes:" if known else "Leave it out."
        raise UsageError(f"`pull {name}` takes no {shortened(spelled(key))}.", hint=hint, candidates=listed)
    if missing := first_missing(settings, known):
        raise UsageError(f"`pull {name}` needs a {spelled(missing.name)}.", hint=missing.help or None)
    return source


def settings_of(source: Source, *, pulling: bool = False) -> list[Setting]:
    declared = [*(source.pull_settings if pulling else ()), *(source.known_settings or ())]
    return [Setting(each) if isinstance(each, str) else each for each in declared]


def first_unknown(keys: Collection[str], known: Collection[Setting]) -> str | None:
    return next((key for key in keys if not any(fnmatch.fnmatchcase(key, each.name) for each in known)), None)


def first_missing(settings: Mapping[str, str], known: Collection[Setting]) -> Setting | None:
    given = [key for key, value in settings.items() if value]
    return next((each for each in known if each.required and not fnmatch.filter(given, each.name)), None)


def spelled(name: str) -> str:
    """A setting as `pull` takes it on the command line."""
    return "URL" if name == "url" else f"--{name.replace('_', '-')}" if name.isidentifier() else f"--set {name}"


def _load(wanted: str | None, methods: Collection[str], *, skip_broken: bool = False) -> dict[str, Source]:
    """Those that have one of the methods. A plug-in takes the place of a built-in source that has its name."""
    found = {}
    for name, make in [*_built_in(), *_plug_ins()]:
        if wanted not in (None, name):
            continue
        try:
            source = make()
        except Exception as error:
            if skip_broken:
                continue
            hint = "Repair or uninstall its package, or name another source."
            raise UsageError(f"The source {name!r} can't be loaded: {error!r}.", hint=hint) from error
        if any(overrides(source, method) for method in methods):
            found[name] = source
    return found


@cache
def _built_in() -> list[tuple[str, Callable[[], Source]]]:
    """Each class with a `name` in the `source.py` of a folder here."""
    folders = [each.name for each in resources.files(GROUP).iterdir() if each.joinpath("source.py").is_file()]
    members = [each for folder in folders for each in vars(import_module(f"{GROUP}.{folder}.source")).values()]
    return [(each.name, each) for each in members if isinstance(each, type) and issubclass(each, Source) and each.name]


def _plug_ins() -> Iterator[tuple[str, Callable[[], Source]]]:
    for entry in metadata.entry_points(group=GROUP):
        if not entry.module.startswith(f"{GROUP}."):  # an editable install can still list those of an older checkout
            yield entry.name, lambda entry=entry: entry.load()()  # type: ignore[misc]
