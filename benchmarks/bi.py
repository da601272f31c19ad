"""Ingesting BI projects of two sizes, to see that time and memory grow no faster than a project does.

python benchmarks/bi.py [--size 2000] [--tool looker]

Each ingest is a process of its own, less the cost of one that reads a project of one chart.
Exits 1 if four times the size takes over six times the CPU time or the memory. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

Files = dict[str, object]


def looker(size: int) -> Files:
    """Each view includes every other, and one explore joins them all."""
    view = "include: '*.view' view: v{0} {{ derived_table: {{ sql: SELECT id, a + b AS x FROM t{0} ;; }} {1} }}"
    fields = "dimension: id {} measure: total { type: sum sql: ${TABLE}.x * 2 ;; }"
    files: Files = {f"v{n}.view.lkml": view.format(n, fields).replace("'", '"') for n in range(size)}
    joins = " ".join(f"join: v{n} {{ sql_on: ${{v0.id}} = ${{v{n}.id}} ;; }}" for n in range(1, size))
    tiles = [{"name": f"c{n}", "explore": "v0", "fields": [f"v{n}.total"]} for n in range(size)]
    files["m.model.lkml"] = f'include: "*.view" include: "*.dashboard" explore: v0 {{ {joins} }}'
    return files | {"d.dashboard.lookml": [{"dashboard": "d", "elements": tiles}]}


def tableau(size: int) -> Files:
    source = """<datasource name='d{0}'><connection class='postgres'><relation name='t' table='[t{0}]' type='table'/>
        </connection><column name='[a]'/><column name='[x]'><calculation formula='SUM([a])'/></column></datasource>"""
    sheet = """<worksheet name='s{0}'><datasource-dependencies datasource='d{0}'><column name='[x]'/>
        </datasource-dependencies></worksheet>"""
    sources, sheets = ("".join(map(each.format, range(size))) for each in (source, sheet))
    return {"w.twb": f"<workbook><datasources>{sources}</datasources><worksheets>{sheets}</worksheets></workbook>"}


def powerbi(size: int) -> Files:
    files: Files = {"R.Report/definition.pbir": {"datasetReference": {"byPath": {"path": "../M.SemanticModel"}}}}
    for n in range(size):
        source = f'PostgreSQL.Database("db", "shop"){{[Schema="s",Item="t{n}"]}}[Data]'
        table = f"table T{n}\n\tcolumn a\n\tmeasure M{n} = SUM(T{n}[a])\n\tpartition p = m\n\t\tsource = {source}"
        files[f"M.SemanticModel/definition/tables/T{n}.tmdl"] = table
        field = {"Measure": {"Expression": {"SourceRef": {"Entity": f"T{n}"}}, "Property": f"M{n}"}}
        files[f"R.Report/definition/pages/p/visuals/{n}/visual.json"] = {"visual": {"query": field}}
    return files | {"R.Report/definition/pages/p/page.json": {}}


def metabase(size: int) -> Files:
    """Each question is built on the next."""
    queries: list[Files] = [{"query": {"source-table": f"card__{n + 1}"}} for n in range(1, size)]
    queries.append({"native": {"query": "SELECT a, b FROM t"}})
    return {f"{n}.json": {"id": n, "dataset_query": each | {"database": 1}} for n, each in enumerate(queries, 1)}


def superset(size: int) -> Files:
    dataset = "uuid: d{0}\ntable_name: t{0}\ndatabase_uuid: x\ncolumns: [{{column_name: a}}]"
    chart = "uuid: c{0}\nslice_name: C{0}\ndataset_uuid: d{0}\nparams: {{metric: {{sqlExpression: SUM(a + {0})}}}}"
    kinds = {"datasets/shop": dataset, "charts": chart}
    return {f"{folder}/{n}.yaml": text.format(n) for folder, text in kinds.items() for n in range(size)}


TOOLS: dict[str, Callable[[int], Files]] = {
    each.__name__: each for each in (looker, tableau, powerbi, metabase, superset)
}


def measured(files: Files) -> tuple[float, float]:
    """CPU seconds, and peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        for name, body in files.items():
            (path := Path(folder, "project", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(body if isinstance(body, str) else json.dumps(body))
        command = ["--hub", f"{folder}/hub.db", "ingest", f"{folder}/project", "--namespace", "postgres://db/shop"]
        process = subprocess.Popen([sys.executable, "-m", "headwater", *command], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The ingest failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2000)
    parser.add_argument("--tool", choices=TOOLS, action="append")
    options, worst = parser.parse_args(), 0.0
    for name in options.tool or TOOLS:
        base, small, large = (measured(TOOLS[name](size)) for size in (1, options.size // 4, options.size))
        cpu, memory = ((large[n] - base[n]) / (small[n] - base[n]) for n in (0, 1))
        worst = max(worst, cpu, memory)
        print(f"{name}: {large[0]:.1f} s, {large[1]:.0f} MB; {cpu:.1f}× and {memory:.1f}× a quarter's", flush=True)
    return int(worst > 6)


if __name__ == "__main__":
    sys.exit(main())
