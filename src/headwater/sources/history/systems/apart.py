"""What an ingest keeps of one view, for a later ingest that has the system's other views."""

import re

from headwater.sources.history.executions import Execution
from headwater.sources.history.sql.masking import masked_error
from headwater.sources.history.sql.shapes import Shapes
from headwater.sources.history.sql.tags import tag_in

EARLIER = "an earlier ingest"
MOST_KEPT = 10_000
ONLY_READS = re.compile(r"(?is)\s*SELECT\b(?!.*\bINTO\b)")


def mask(row: Execution, shapes: Shapes) -> Execution:
    texts, tag = shapes.split(sql := row.text or "")
    row.text = "; ".join(texts)
    row.job, row.label = tag_in(row.label or "") or tag or row.job, None
    row.error = row.error and masked_error(row.error, sql, row.text)
    return row
