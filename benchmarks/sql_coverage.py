"""The share of other people's SQL files that an ingest reads with no problem.

    python benchmarks/sql_coverage.py FOLDER [--verbose]

FOLDER has a folder for each dialect, and in that, one for each code base.
"""

import argparse
import csv
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import headwater

# No reader could settle these from the files alone.
UNAVOIDABLE = re.compile(
    r"Give the schema of|at run time|whose body is not known|which is filled elsewhere|not written in SQL"
    r"|depend on the data|is only a SELECT|The macro \S+ is not known|has no value|^A star|^The columns of"
)


def ingested(folder: Path, dialect: str) -> tuple[list[headwater.Problem], list[str]]:
    """The problems and the assets. A placeholder in a table's name gets a value, so that the rest is measured too."""
    values: dict[str, str] = {}
    for _ in range(2):
        with tempfile.TemporaryDirectory() as empty, headwater.connect(f"{empty}/hub.db") as hub:
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            problems = hub.ingest(files, format="sql", dialect=dialect, var=values).problems
            hub.export(f"{empty}/export")
            rows = csv.DictReader(Path(empty, "export/assets.csv").read_text("utf-8-sig").splitlines())
            assets = [row["fqn"] for row in rows]
        asked = {name for each in problems for name in re.findall(r"--var ([\w.]+)=VALUE", each.cause)}
        values = {name: "v_" + name.replace(".", "_") for name in asked if is_in_name(name, files)}
        if not values:
            break
    return problems, assets


def is_in_name(variable: str, files: list[Path]) -> bool:
    before = r"(?:\b(?:from|join|into|table|view|exists|use|database|schema|catalog)\s+|identifier\s*\()"
    pattern = re.compile(rf"(?i){before}(?:\{{\{{ | \}}\}}|<% | %>| \|\| |\S)*?\b{re.escape(variable)}\b")
    return any(pattern.search(file.read_text(errors="replace")) for file in files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="*", help="a dialect")
    parser.add_argument("--verbose", action="store_true", help="list the assets, and the problems that count")
    arguments = parser.parse_args()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for folder in sorted(arguments.folder.glob(f"{arguments.only}/*/")):
        dialect = folder.parent.name
        problems, assets = ingested(folder, dialect)
        if arguments.verbose:
            print(f"Assets of {folder.name}:", *assets)
        faults = [each for each in problems if not UNAVOIDABLE.search(each.cause)]
        for each in faults if arguments.verbose else ():
            print(f"{each.where}: {each.cause}")
        failed, warned = ({re.sub(r":\d+$", "", each.where) for each in group} for group in (faults, problems))
        files = sum(path.is_file() for path in folder.rglob("*"))
        for name in (dialect, "total"):
            counts[name].update(bases=1, files=files, read=files - len(failed), silent=files - len(warned))
    for name, count in sorted(counts.items(), key=lambda each: each[0] == "total"):
        shares = f"{count['read'] / count['files']:.1%} read, {count['silent'] / count['files']:.1%} with no warning"
        print(f"{name}: {count['bases']} code bases, {count['files']} files, {shares}")


if __name__ == "__main__":
    main()
