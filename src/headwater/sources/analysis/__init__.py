"""Analyses SQL, and turns what it finds into facets and events. The parser is loaded when it is first needed."""

from headwater.model.events.contents import PARTITION_OF
from headwater.model.events.routines import DeclaredRoutine, RoutineCode
from headwater.model.lineage.uses import TableUse, Uses
from headwater.sources.analysis.facets import column_lineage, headwater_facet, named_uses
from headwater.sources.analysis.flags import joining_flags
from headwater.sources.analysis.ordering import Unit, analyse_in_order
from headwater.sources.analysis.reports import report_items
from headwater.sources.analysis.targets import BARE_NAME, Target, analysis_facet, declaration, targets_of
from headwater.sources.analysis.tasks import RESULT, ParsedSql, Task, analyse_alone, dialect_for
from headwater.sql.limits import SCRIPT_CHARACTERS
from headwater.sql.results import Analysis, AnalysisProblem, ColumnEdge, ProblemKind, Statement, StatementKind, Table
from headwater.sql.text.placeholders import is_unset

__all__ = [
    "BARE_NAME",
    "PARTITION_OF",
    "RESULT",
    "SCRIPT_CHARACTERS",
    "Analysis",
    "AnalysisProblem",
    "ColumnEdge",
    "DeclaredRoutine",
    "ParsedSql",
    "ProblemKind",
    "RoutineCode",
    "Statement",
    "StatementKind",
    "Table",
    "TableUse",
    "Target",
    "Task",
    "Unit",
    "Uses",
    "analyse_alone",
    "analyse_in_order",
    "analysis_facet",
    "column_lineage",
    "declaration",
    "dialect_for",
    "headwater_facet",
    "is_unset",
    "joining_flags",
    "named_uses",
    "report_items",
    "targets_of",
    "templates",
]
