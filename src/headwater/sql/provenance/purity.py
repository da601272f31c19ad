"""Decides which SQL gives the same result each time and does nothing else. What is not listed here is never run."""

import re

from sqlglot import exp

from headwater.model.errors import shortened
from headwater.sql.provenance.matches import match_in

UNSAFE = "which is not known to be pure"
MASKED = "The hub holds its SQL with a value masked or left out."

_SYNTAX = """
    Select Union Intersect Except With CTE From Join Where Group Having Qualify Order Ordered Limit LimitOptions Fetch
    Offset Distinct Subquery Table TableAlias Alias Column Identifier Star Values Tuple Lateral Unnest Rollup Cube
    GroupingSets Window WindowSpec Filter WithinGroup IgnoreNulls RespectNulls Literal RawString National HexString
    Boolean Null Var Interval DataType DataTypeParam Paren Not Neg And Or Xor EQ NEQ GT GTE LT LTE NullSafeEQ
    Is In Between Like ILike SimilarTo Glob Escape Any All Exists Add Sub Mul Div IntDiv Mod DPipe BitwiseAnd BitwiseOr
    BitwiseXor BitwiseNot BitwiseLeftShift BitwiseRightShift Bracket Slice Dot PropertyEQ AtTimeZone Collate JSONPath
    JSONPathRoot JSONPathKey JSONPathSubscript Case If Cast TryCast Negative NullSafeNEQ"""
_SCALARS = """
    Coalesce Nullif Nvl2 DecodeCase Greatest Least EqualNull Typeof Abs Ceil Floor Round Trunc Sign Sqrt Cbrt Pow Exp Ln
    Log Pi Sin Cos Tan Asin Acos Atan Atan2 Degrees Radians IsNan IsInf SafeDivide SafeAdd SafeSubtract SafeMultiply
    WidthBucket Lower Upper Initcap Length Trim Pad Left Right Substring SubstringIndex SplitPart Split Concat ConcatWs
    Replace Reverse Translate Overlay StrPosition StartsWith EndsWith Contains Ascii Chr Unicode Hex LowerHex Format
    RegexpLike RegexpILike RegexpFullMatch RegexpExtract RegexpReplace RegexpCount RegexpSplit Levenshtein MD5 MD5Digest
    SHA SHA2 SHA2Digest FarmFingerprint ToChar ToNumber Date Time Datetime Timestamp Extract Year Quarter Month
    Week WeekOfYear
    WeekStart Day DayOfMonth DayOfWeek DayOfWeekIso DayOfYear Dayname Monthname Hour Minute Second LastDay AddMonths
    MonthsBetween MakeInterval DateAdd DateSub DateDiff DateTrunc DateBin DateFromParts DatetimeAdd DatetimeSub
    DatetimeDiff DatetimeTrunc TimestampAdd TimestampSub TimestampDiff TimestampTrunc TimestampFromParts ConvertTimezone
    StrToDate StrToTime TimeToStr TimeToUnix UnixToTime TimeStrToTime DateStrToDate TsOrDsAdd TsOrDsDiff TsOrDsToDate
    TsOrDsToDatetime TsOrDsToTimestamp UnixSeconds UnixMillis UnixMicros Array ArraySize ArrayContains ArrayToString
    StringToArray Struct StructExtract GenerateSeries GenerateDateArray ParseJSON JSONExtract JSONExtractScalar
    JSONBExtract JSONBExtractScalar JSONBContains JSONType"""
_AGGREGATES = """
    Sum Avg Min Max Count CountIf LogicalAnd LogicalOr Stddev StddevPop StddevSamp Variance VariancePop Corr CovarPop
    CovarSamp RegrSlope RegrIntercept Median PercentileCont PercentileDisc Grouping GroupConcat ArrayAgg RowNumber Rank
    DenseRank PercentRank CumeDist Ntile Lag Lead FirstValue LastValue NthValue"""
_PURE = frozenset((_SYNTAX + _SCALARS + _AGGREGATES).split())
_UNKNOWN_TO_THE_PARSER = """
    julianday unixepoch date datetime time strftime printf date_part isodow timezone make_date to_years to_months
    to_weeks to_hours to_minutes to_seconds"""
_PURE_NAMES = frozenset(_UNKNOWN_TO_THE_PARSER.split())
_ARBITRARY = (exp.AnyValue, exp.First, exp.Last, exp.ArgMax, exp.ArgMin, exp.Mode, exp.ApproxDistinct, exp.Quantile)
_CHANGING = re.compile(r"Current\w+|Local\w+|Utc\w+|Systimestamp|SessionUser|Rand|Randn|Uuid|TableSample")
_CHANGING_NAMES = frozenset(["now", "today", "clock_timestamp", "statement_timestamp", "transaction_timestamp"])
_MOMENTS = frozenset(["now", "today", "yesterday", "tomorrow", "localtime"])
_MASK = re.compile(r"\*\*\*|^\?$|redacted_\d|\$\{|\{\{")
_WORDS = re.compile(r"[\w ]*")


def impurity(tree: exp.Expr) -> str | None:
    """Why running it would be unsafe, or might not give what it gave before. An unsafe part is named first."""
    reasons = [reason for node in tree.walk() if (reason := _of_node(node))]
    return min(reasons, key=lambda reason: UNSAFE not in reason, default=None)


def _of_node(node: exp.Expr) -> str | None:
    kind = type(node).__name__
    name = node.name.lower() if isinstance(node, exp.Anonymous) else ""
    if match_in(node):
        return None
    if isinstance(node, exp.Placeholder | exp.Parameter) or (isinstance(node, exp.Identifier) and "${" in node.name):
        return MASKED
    if isinstance(node, exp.Literal | exp.RawString | exp.National | exp.Var | exp.JSONPathKey):
        if _MASK.search(text := str(node.this)):
            return MASKED
        if text.lower() in _MOMENTS:
            return f"Its SQL uses '{text}', which may stand for the time of the run."
    is_clock = (name in _PURE_NAMES and not node.expressions) or (isinstance(node, exp.Date) and not node.this)
    if _CHANGING.fullmatch(kind) or name in _CHANGING_NAMES or is_clock:
        return f"Its SQL uses {_named(node)}, which changes from run to run."
    if isinstance(node, _ARBITRARY) or (isinstance(node, exp.GroupConcat | exp.ArrayAgg) and not _is_ordered(node)):
        return f"Its SQL uses {_named(node)}, whose result depends on the order of the rows."
    if (kind in _PURE or (name in _PURE_NAMES and isinstance(node.this, str))) and _is_plain(node):
        return None
    return f"Its SQL uses {_named(node)}, {UNSAFE}."


def _is_ordered(node: exp.Expr) -> bool:
    return bool(node.find(exp.Order)) or isinstance(node.parent, exp.WithinGroup)


def _is_plain(node: exp.Expr) -> bool:
    """Some listed syntax can also call the database's own code, or is written out without quotes."""
    if isinstance(node, exp.Dot):  # PostgreSQL reads `(x).f` as `f(x)`
        return isinstance(node.this, exp.Column | exp.Dot) and isinstance(node.expression, exp.Identifier)
    if isinstance(node, exp.DataType):
        return node.this != exp.DataType.Type.USERDEFINED or node.args.get("kind") == "NUMERIC"
    return not isinstance(node, exp.Var) or bool(_WORDS.fullmatch(node.name))


def _named(node: exp.Expr) -> str:
    if isinstance(node, exp.CurrentTimestamp):
        return "now()"
    if isinstance(node, exp.Func):
        return f"{shortened(node.name if isinstance(node, exp.Anonymous) else node.sql_name()).lower()}()"
    return shortened(node.sql(comments=False))
