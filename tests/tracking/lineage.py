"""The hub's direct column edges, in short."""

import re

import headwater


def short(fqn, levels):
    name = re.sub(r"\.(csv|parquet)`?$", "", fqn).rpartition("/")[2]
    return ".".join(name.split(".")[-levels:])


def lineage(job="job", levels=1):
    """For each of a job's outputs, each column's sources."""
    found = {}
    with headwater.connect() as hub:
        for output in hub.show(job=job).technical.outputs:
            columns = found[short(output, levels)] = {}
            for column in hub.show(output).technical.columns:
                edges = hub.upstream(output, column=column.name, depth=1).edges
                sources = {f"{short(e.source, levels)}.{e.source_column}" for e in edges if e.type == "DIRECT"}
                columns |= {column.name: " ".join(sorted(sources))} if sources else {}
    return found
