"""The forms inside a statement that sqlglot misreads or rejects, each with one of the same lineage."""

from headwater.sql.dialects import Traits
from headwater.sql.parsing.repairs.patterns import rewritten
from headwater.sql.parsing.tokens import Tokens

SCORED, MODELLED = "__SCORED__", "__MODELLED__"
"""Stand for the functions of a model: those that add columns to their input, and the others."""

_MODEL = r"\( MODEL (<name> (?:- <name> )*+)"
_SOURCE = "((?:FROM|JOIN|USING|,) )"

# sqlglot would accept these, with another meaning. Each is looked for only in a statement that has its key word.
_MISREAD: dict[str, dict[str, list[tuple[str, str]]]] = {
    "oracle": {
        "%": [(r"<name> % (?:BULK_ROWCOUNT <brackets> |BULK_EXCEPTIONS (?:<brackets> )?\. <word> |<word> )", "NULL")],
        "VECTOR_DISTANCE": [(r", (?:COSINE|DOT|EUCLIDEAN(?:_SQUARED)?|MANHATTAN|HAMMING|JACCARD) \) ", ")")],
        ":": [(r": ((?:NEW|OLD) \. )", r"\1")],
    },
    "bigquery": {
        "MODEL": [
            (
                rf"(?:ML|AI) \. (?:PREDICT|EXPLAIN_PREDICT|DETECT_ANOMALIES|GENERATE_\w+) {_MODEL}",
                rf"{SCORED} ( ( SELECT * FROM \1 )",
            ),
            (rf"(?:ML|AI) \. <word> {_MODEL}", rf"{MODELLED} ( ( SELECT * FROM \1 )"),
        ],
    },
    "postgres": {"PROPERTIES": [(r"TABLE PROPERTIES <brackets> ", "")]},
    "spark": {
        "STREAM": [
            (rf"{_SOURCE}STREAM \( (<name> (?:<brackets> )?)\) ", r"\1 \2"),
            (
                r"((?:FROM|JOIN) )STREAM (?!(?:WHERE|AS|ON|USING|JOIN|LEFT|INNER|GROUP|ORDER|LIMIT|UNION) )(?=[\w\"(])",
                r"\1",
            ),
        ],
    },
}

# These are tried only once the parser has failed.
_REJECTED_ANYWHERE = [
    (r":: <name> (?:\[ \] )++", ":: TEXT"),
    (r"AS <name> (?:\[ \] )++\) ", "AS TEXT )"),
    (r"WHERE CURRENT OF <name> ", ""),
    (r"(:: INTERVAL )<brackets> ", r"\1"),
]
_REJECTED = {
    "oracle": [
        (r"LOG ERRORS .*", ""),
        (r"FOR UPDATE (?:OF <name> (?:, <name> )*)?(?:NOWAIT |WAIT \d+ |SKIP LOCKED )?", ""),
        (r"WITH (?:READ ONLY|CHECK OPTION) (?:CONSTRAINT <word> )?", ""),
        (r"SET ROW = ", "SET __ROW__ ="),
        (r"MULTISET (?:UNION|EXCEPT|INTERSECT) (?:ALL |DISTINCT )?", "||"),
        (r"MULTISET (?=\( )", ""),
        (r"MEMBER OF ", "="),
        (r"ON OVERFLOW (?:ERROR |TRUNCATE (?:' )?(?:WITH(?:OUT)? COUNT )?)", ""),
        (r"DEFAULT (?:<word> |' )ON CONVERSION ERROR ", ""),
        (r"AS OF (?:SCN|TIMESTAMP) (?:<name> (?:<brackets> )?|<brackets> )", ""),
        (r"([<>!^] )= ", "="),
        (r"((?:PREDICTION|CLUSTER_|FEATURE_|ORA_DM_|VECTOR_EMBEDDING)\w* \( )[^()]*?USING ", r"\1"),
        (r"RETURNING <word> (?:<brackets> )?(?:PRETTY )?(?=\) )|PRETTY (?=\) )", ""),
        (r"NEW (<name> \( )", r"\1"),
    ],
    "tsql": [
        (r"(@ <word> )([-+*/|&] )= ", r"\1 = \1 \2"),
        (r"(INSERT (?:INTO )?<name> )WITH <brackets> ", r"\1"),
        (r"OPTION <brackets> ", ""),
        (r"OPENROWSET \( BULK ", "OPENROWSET ("),
        (r"((?:OPENROWSET|OPENXML) <brackets> )WITH <brackets> ", r"\1"),
        (r"(OPENROWSET \( ' , )(?:' ; )++", r"\1"),
        (r"(?:WITH )?\( NOLOCK \) ", ""),
        (r"COLLATE <word> ", ""),
        (r"WITH CHECK OPTION ", ""),
        (r"WITH XMLNAMESPACES <brackets> , ", "WITH"),
        (r"WITH XMLNAMESPACES <brackets> ", ""),
        (r"((?:FROM|JOIN) ):: ", r"\1 SYS ."),
        (r"<word> :: (<word> \( )", r"\1"),
        (r"([<>!] )= ", "="),
    ],
    "spark": [
        (r"WATERMARK (?:<name> (?:<brackets> )?(?:AS <word> )?)DELAY OF INTERVAL (?:<word> |' )(?:<word> )", ""),
        (r"SKEWED BY <brackets> ON <brackets> (?:STORED AS DIRECTORIES )?", ""),
        (r"(FROM <name> )WITH <brackets> ", r"\1"),
        (r"(USING )(?:<word> \. )++(<word> (?:OPTIONS|LOCATION) )", r"\1 \2"),
        (r"(PARTITION <brackets> )IF NOT EXISTS ", r"\1"),
        (r"\[ (?:NO)?(?:SHUFFLE|BROADCAST|CLUSTERED) \] ", ""),
    ],
    "bigquery": [
        (r"((?:\(|,|=>) )TABLE (<name> (?:- <name> )*+)(?=[,)])", r"\1 ( SELECT * FROM \2 )"),
        (r"WITH (?:CONNECTION (?:<name> (?:- <name> )*+)|PARTITION COLUMNS (?:<brackets> )?)", ""),
        (r"AS REPLICA OF ", "AS SELECT * FROM"),
    ],
    "mysql": [
        (r"(THEN |ELSE )(@ <word> := (?:<brackets> |(?!(?:WHEN|ELSE|END|CASE) )[^ ()]++ )++)", r"\1 ( \2 )"),
    ],
    "postgres": [
        (r"WITH SERDEPROPERTIES <brackets> ", ""),
        (r"USING [<>] ", ""),
        (r"(\) )# ", r"\1 |"),
        (r"< <= |> >= ", "="),
    ],
    "snowflake": [
        (r"((?:AT|BEFORE) \( )STREAM =", r"\1 OFFSET ="),
        (r"WITH <word> AS MODEL <name> (?:VERSION <word> )?(?=SELECT )", ""),
    ],
    "clickhouse": [
        (r"ON CLUSTER (?:' |<word> |\{ <word> \} )", ""),
        (r"SETTINGS <word> = (?:<word> |' )(?:, <word> = (?:<word> |' ))*", ""),
    ],
}


def without_misread_forms(tokens: Tokens, traits: Traits) -> Tokens:
    for word, rules in _MISREAD.get(traits.family, {}).items():
        if word in tokens.words:
            tokens = rewritten(tokens, rules)
    return tokens


def without_rejected_forms(tokens: Tokens, traits: Traits) -> Tokens:
    return rewritten(tokens, _REJECTED_ANYWHERE + _REJECTED.get(traits.family, []))
