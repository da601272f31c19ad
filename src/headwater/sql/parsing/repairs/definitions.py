"""Cuts CREATE and ALTER down to what matters to lineage. Vendors add options faster than parsers do."""

from headwater.sql.parsing.repairs.patterns import filled, matched
from headwater.sql.parsing.tokens import Tokens

_QUERY_STARTS = ("SELECT", "WITH", "(", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT")
_AFTER_QUERY = ("NO", "DATA", "CHECK", "CASCADED", "LOCAL", "READ")
NOT_COLUMNS = (
    *("CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "KEY", "INDEX", "CHECK", "PERIOD", "FULLTEXT"),
    *("PROJECTION", "SUPPLEMENTAL"),
)
_WITHOUT_LINEAGE = (
    # It is about something other than a column,
    r"(?:ADD|DROP|RENAME|MODIFY|ALTER) (?:\( )?(?:CONSTRAINT|PRIMARY|FOREIGN|UNIQUE|KEY|INDEX|CHECK|PERIOD|FULLTEXT"
    r"|SPATIAL|PROJECTION|SUPPLEMENTAL|(?:IF (?:NOT )?EXISTS )?(?:SUB)?PARTITION|ROW|ALL|SEARCH|DATA METRIC"
    r"|CLUSTERING|DEFAULT|FEATURE|TTL|SETTING|ORDER|SAMPLE|COMMENT|STATISTICS|<word> POLICY) "
    # or about a column's other properties,
    r"|(?:MODIFY|ALTER|CHANGE) (?:\( )?(?:COLUMN )?(?:IF EXISTS )?<word> "
    r"(?:SET (?!DATA )|(?:UNSET|DROP|ADD|COMMENT|REMOVE|CODEC|TTL|DEFAULT|NOT|NULL|CONSTRAINT|ENCRYPT) )"
    # or its verb changes no column.
    r"|(?!(?:ADD|DROP|RENAME|MODIFY|ALTER|CHANGE|SWAP|SWITCH|EXCHANGE|APPEND|REPLACE|SET UNUSED) )"
)
_VERB = r"(?:ADD|DROP|RENAME|MODIFY|ALTER|CHANGE|SET|UNSET|COMMENT|MATERIALIZE|COLUMN) "


def creates_temporary(tokens: Tokens, kind: int) -> bool:
    return not {"TEMP", "TEMPORARY", "VOLATILE"}.isdisjoint(tokens.words[:kind])


def created_name(tokens: Tokens, kind: int) -> slice:
    """`kind` is the index of the word TABLE or VIEW."""
    start = kind + 1 + 3 * (tokens.word(kind + 1) == "IF")
    return slice(start, tokens.name_end(start))


def essential_create(tokens: Tokens, kind: int) -> Tokens | None:
    """CREATE with only its name, its columns' names and its source."""
    end = created_name(tokens, kind).stop
    head = tokens[:1]
    if creates_temporary(tokens, kind):
        head += tokens.made("TEMPORARY")
    head += tokens[kind:end]
    if (clone := tokens.find(["CLONE", "LIKE"], end)) < tokens.find(["AS"], end):
        return head + tokens[clone : tokens.name_end(clone + 1)]
    has_list = tokens.word(end) == "(" and tokens.word(end + 1) not in ("SELECT", "WITH")
    if has_list and tokens.word(end + 1) == "LIKE" and len(tokens.inside(end).split()) == 1:
        return head + tokens[end + 1 : tokens.name_end(end + 2)]
    if has_list and (columns := [each[:1] for each in tokens.inside(end).split() if each.word(0) not in NOT_COLUMNS]):
        for number, column in enumerate(columns):
            head += tokens.made("," if number else "(") + column.as_name()
        head += tokens.made(")")
    outermost = list(tokens.outermost(end))
    starts = [index for index in outermost if _begins_query(tokens, index)]
    if not starts:
        is_closed = tokens.words.count("(") == tokens.words.count(")")
        is_whole = has_list or not {"STREAMING", "LIVE", "EVENT", "EXTERNAL"}.isdisjoint(tokens.words[:kind])
        return head if is_whole and is_closed and tokens.find(["SELECT", "AS"], end) == len(tokens) else None
    if tokens.word(starts[0]).endswith("PIVOT"):
        return head + tokens.made("AS FROM (") + tokens[starts[0] :] + tokens.made(")")
    tails = [index for index in outermost if tokens.words[index] == "WITH" and tokens.word(index + 1) in _AFTER_QUERY]
    query = tokens[starts[0] : next((index for index in tails if index > starts[0]), len(tokens))]
    return head + tokens.made("AS") + query


def has_query(create: Tokens) -> bool:
    return "SELECT" in create.words and any(_begins_query(create, index) for index in create.outermost())


def _begins_query(tokens: Tokens, index: int) -> bool:
    """Some dialects need no AS before it."""
    if tokens.word(index - 1) == "AS":
        return tokens.word(index) in _QUERY_STARTS
    index += tokens.word(index) == "("
    if tokens.word(index) == "WITH":
        return bool(matched(r"WITH (?:RECURSIVE )?<word> (?:<brackets> )?AS \( ", tokens[index:]))
    return tokens.word(index) == "SELECT"


def essential_actions(actions: Tokens) -> list[Tokens]:
    """The actions of ALTER TABLE that change its columns, with each column apart."""
    kept, verb = [], actions[:0]
    for action in actions.split():
        if matched(_VERB, action) or not verb:
            verb = action[: 1 + (action.word(1) == "COLUMN")]
        elif verb.word(0) in ("ADD", "DROP"):  # one verb can serve a list of columns
            action = verb + action
        if matched(_WITHOUT_LINEAGE, action):
            verb = verb[:0]
        elif found := matched(r"((?:ADD|DROP|MODIFY|ALTER) )(?:COLUMNS? )?(?:IF (?:NOT )?EXISTS )?(.+)", action):
            columns = found[2].inside(0).split() if found[2].word(0) == "(" else [found[2]]
            kept += [_column_action(found[1].word(0), each) for each in columns if _changes_column(found[1] + each)]
        else:
            kept.append(action)
    return kept


def _changes_column(action: Tokens) -> bool:
    return not matched(_WITHOUT_LINEAGE, action)


def _column_action(verb: str, column: Tokens) -> Tokens:
    name = column[:1].as_name()
    if verb in ("ADD", "DROP"):
        return filled(r"ADD \1 INT" if verb == "ADD" else r"DROP COLUMN \1", column, name)
    kind = matched(r"(?:(?:SET DATA )?TYPE )?(<word> (?:<brackets> )?)", column[1:])
    return filled(r"ALTER COLUMN \1 SET DATA TYPE \2", column, name, kind[1] if kind else column[1:])
