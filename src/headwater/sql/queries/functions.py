"""What particular functions do with their arguments."""

from sqlglot import exp

MASKING = (
    *(exp.Count, exp.CountIf, exp.ApproxDistinct, exp.HashAgg, exp.CityHash64, exp.FarmFingerprint, exp.StandardHash),
    *(exp.MD5, exp.MD5Digest, exp.MD5NumberLower64, exp.MD5NumberUpper64),
    *(exp.SHA, exp.SHA1Digest, exp.SHA2, exp.SHA2Digest, exp.Encrypt, exp.EncryptRaw),
)
HASH_NAMES = frozenset(
    [
        "hash",
        "hashbytes",
        "checksum",
        "binary_checksum",
        "crc32",
        "digest",
        "hmac",
        "hashtext",
        "xxhash64",
        "murmur3",
        "fnv_hash",
        "func_sha1",
        "ora_hash",
        "md5",
        "sha",
        "sha1",
        "sha2",
        "sha224",
        "sha256",
        "sha384",
        "sha512",
        "siphash64",
        "mask",
        "aes_encrypt",
    ]
)
ROW_PICKERS = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)
"""sqlglot counts these as aggregates, but they give one row's value."""
XML_METHODS = frozenset(["value", "query", "nodes", "exist"])

_UNITS = frozenset(
    [
        "year",
        "quarter",
        "month",
        "week",
        "day",
        "hour",
        "minute",
        "second",
        "millisecond",
        "microsecond",
        "nanosecond",
        "date",
        "time",
        "datetime",
        "dayofweek",
        "dayofyear",
        "isoweek",
        "isoyear",
        "yy",
        "yyyy",
        "qq",
        "mm",
        "wk",
        "dd",
        "hh",
        "mi",
        "ss",
        "ms",
    ]
)
_UNIT_FIRST = frozenset(
    [
        "date_bucket",
        "get_format",
        "dateadd",
        "datediff",
        "datepart",
        "datename",
        "date_part",
        "date_trunc",
        "datetrunc",
        "timestampadd",
        "timestampdiff",
        "timeadd",
        "timediff",
    ]
)
_UNIT_LAST = frozenset(["trunc", "last_day", "date_diff", "timestamp_diff", "datetime_diff"])


def value_arguments(call: exp.Anonymous) -> list[exp.Expr]:
    """The arguments, without a date part that is written like a column."""
    name, arguments = call.name.lower(), call.expressions
    if len(arguments) > 1 and name in _UNIT_FIRST and _is_unit(arguments[0]):
        return arguments[1:]
    if len(arguments) > 1 and name in _UNIT_LAST and _is_unit(arguments[-1]):
        return arguments[:-1]
    return arguments


def _is_unit(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and not node.table and node.name.lower() in _UNITS


def tests_and_results(node: exp.Expr) -> tuple[list[exp.Expr | None], list[exp.Expr | None]]:
    """The parts of CASE, IF, DECODE or NVL2 that choose, and those that are chosen."""
    if isinstance(node, exp.DecodeCase):
        subject, *rest = node.expressions
        default = [rest.pop()] if len(rest) % 2 else []
        return [subject, *rest[::2]], [*rest[1::2], *default]
    if isinstance(node, exp.Case):
        return [node.this], [*node.args["ifs"], node.args.get("default")]
    return [node.this], [node.args.get("true"), node.args.get("false")]
