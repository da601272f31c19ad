"""Snowflake's forecasts and their like. As in BigQuery, a model is shown as a table of its training columns."""

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unsupported
from headwater.sql.parsing.repairs.forms import MODELLED
from headwater.sql.parsing.repairs.patterns import filled, matched
from headwater.sql.parsing.tokens import Tokens, tokenise

MODEL_REPORT = r"CALL <name> ! (?:SHOW_\w+|EXPLAIN_FEATURE_IMPORTANCE) \( \) $"
MODEL_CALL = r"(<name> )! (FORECAST |DETECT_ANOMALIES )(?=\( )"
MODEL_CREATION = (
    r"CREATE (?:OR REPLACE )?SNOWFLAKE \. ML \. (?:FORECAST|ANOMALY_DETECTION|CLASSIFICATION) "
    r"(?:IF NOT EXISTS )?(<name> )(?=\( )"
)
_RESULTS = {
    "FORECAST": "SERIES , TS , FORECAST , LOWER_BOUND , UPPER_BOUND",
    "DETECT_ANOMALIES": "SERIES , TS , Y , FORECAST , LOWER_BOUND , UPPER_BOUND , IS_ANOMALY , PERCENTILE , DISTANCE",
}


def with_plain_models(tokens: Tokens, traits: Traits) -> Tokens:
    """`TABLE(model!FORECAST(…))` becomes a function of the model and of the data that it is given."""
    for index in reversed([i for i, word in enumerate(tokens.words) if word == "TABLE"]):
        if tokens.word(index + 1) == "(" and (found := matched(MODEL_CALL, call := tokens.inside(index + 1))):
            read = filled(r"( SELECT * FROM \1 )", tokens, found[1])
            if data := input_query(call.inside(len(found[0])), traits):
                read += filled(r", ( \1 )", tokens, data)
            result = filled(rf"( SELECT {_RESULTS[found[2].word(0)]} FROM TABLE ( {MODELLED} ( \1 ) ) )", tokens, read)
            tokens = tokens[:index] + result + tokens[index + len(call) + 3 :]
    return tokens


def input_query(arguments: Tokens, traits: Traits) -> Tokens | None:
    """INPUT_DATA refers to a table or a query, by TABLE() or in a string. None if there is no such argument."""
    given = next((each[2:] for each in arguments.split() if each.word(0) == "INPUT_DATA"), None)
    if given is None:
        return None
    data = given.inside(1) if given.word(0) == "TABLE" else None
    if found := matched(r"SYSTEM\$(?:REFERENCE \( ' ,|QUERY_REFERENCE \() (' )[,)] ", given):
        text, *faults = tokenise(found[1].items[0].text, traits, given.line() - 1)
        data = text if isinstance(text, Tokens) and not faults else None
    if not data:
        raise unsupported("A model's data that is chosen at run time", anywhere=True)
    return data if data.word(0) in ("SELECT", "WITH", "(") else filled(r"SELECT * FROM \1", given, data)
