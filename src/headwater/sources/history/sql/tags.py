"""Finds the job that a statement's comment or query tag names. Nothing else of either is kept."""

import re
from functools import lru_cache
from urllib.parse import unquote

_PAIR = re.compile(r"""([A-Za-z][\w.-]{0,60}+)\\?["']?\s*+[:=]\s*+\\?["']?([\w.%-]{1,250}+)""")
_DBT_NODE = re.compile(r"(?:model|seed|snapshot|test|unit_test)\.[^.]+\..+")
_BI_TOOL = re.compile(r"(?i)looker|tableau|power ?bi|metabase|superset|sigma|\bhex\b|\bmode(?:analytics|\.com)")
_REPORT_KEYS = ("dashboard_id", "dashboard_luid", "workbook_luid", "report_id", "look_id", "card_id", "slice_id")


@lru_cache(maxsize=4096)
def tag_in(text: str) -> str | None:
    """A dbt node's id, an Airflow task as `dag.task`, or a BI tool with its report."""
    pairs = {re.sub(r"[\W_]|^airflow(?:.ctx)?", "", key.lower()): unquote(value) for key, value in _PAIR.findall(text)}
    if node := next((pairs[key] for key in ("nodeid", "uniqueid") if is_dbt_node(pairs.get(key))), None):
        return node
    dag, task = pairs.get("dagid") or pairs.get("dag"), pairs.get("taskid") or pairs.get("task")
    if dag and task:
        return f"{dag}.{task}"
    if tool := _BI_TOOL.search(text):
        name = re.sub(r" |analytics|\.com", "", tool[0].lower())
        for key in _REPORT_KEYS:
            if report := pairs.get(key.replace("_", "")):
                return f"{name} {key.partition('_')[0]} {report}"
        return name if pairs or text == tool[0] else None
    return None


def is_dbt_node(tag: str | None) -> bool:
    return bool(tag and _DBT_NODE.fullmatch(tag))


def names_a_job(tag: str | None) -> bool:
    """A tool's name alone says who reads, but does not tell one of its jobs from another."""
    return bool(tag and ("." in tag or " " in tag))
