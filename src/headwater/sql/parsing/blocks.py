"""Reads a script's structure: BEGIN, IF, loops, and the bodies of procedures."""

from collections.abc import Collection, Iterator

from sqlglot import exp

from headwater.sql import limits
from headwater.sql.dialects import Traits
from headwater.sql.gaps import StatementError, explained, past_limit, unparsable, unsupported
from headwater.sql.parsing.boundaries import is_batch_end, statement_end
from headwater.sql.parsing.commands.dispatch import read_statement
from headwater.sql.parsing.parser import parse_value
from headwater.sql.parsing.procedural import signatures, variables
from headwater.sql.parsing.steps import Assign, Branches, Loop, Plain, Return, Step
from headwater.sql.parsing.tokens import Tokens, tokenise
from headwater.sql.parsing.unfilled import read_around_placeholders
from headwater.sql.results import AnalysisProblem

_TRANSACTION = frozenset(
    [
        ";",
        "TRANSACTION",
        "TRAN",
        "WORK",
        "ISOLATION",
        "READ",
        "DISTRIBUTED",
        "NAME",
        "DEFERRED",
        "IMMEDIATE",
        "EXCLUSIVE",
    ]
)
_ROUTINES = frozenset(["PROCEDURE", "PROC", "FUNCTION", "MACRO", "TRIGGER", "TASK"])
_TRIGGER_BODIES = frozenset(["BEGIN", "DECLARE", "EXECUTE", "CALL", "INSERT", "UPDATE", "DELETE", "SET", "IF", ";"])
_BLOCK_NAMES = frozenset(["IF", "LOOP", "WHILE", "FOR", "REPEAT", "CASE", "TRY", "CATCH"])
_BRANCH_ENDS = frozenset(["ELSEIF", "ELSIF", "ELSE", "WHEN", "END"])
_LOOPS = frozenset(["WHILE", "LOOP", "REPEAT", "FOR", "FOREACH"])


class TooDeepError(Exception):
    """Ends the script, since there is no telling where its blocks end."""

    @property
    def problem(self) -> AnalysisProblem:
        return past_limit(f"has blocks nested over {limits.NESTING} deep").at(self.args[0])


def read_script(text: str, traits: Traits) -> list[Step]:
    try:
        return read_text(text, traits, 0, set(), 0)
    except TooDeepError as error:
        return [error.problem]


def read_text(text: str, traits: Traits, lines_before: int, declared: set[str], depth: int) -> list[Step]:
    steps: list[Step] = []
    for piece in tokenise(text, traits, lines_before):
        steps += [piece] if isinstance(piece, AnalysisProblem) else _Reader(piece, traits, declared, depth).block(())
    return steps


def statements_in(tokens: Tokens, traits: Traits, declared: set[str]) -> Iterator[tuple[int, list[Step]]]:
    """The outermost ones, each with its place in the text. `declared` gains the variables that they declare."""
    return _Reader(tokens, traits, declared, 0).outermost()


class _Reader:
    def __init__(self, tokens: Tokens, traits: Traits, declared: set[str], depth: int) -> None:
        self.tokens = tokens
        self.traits = traits
        self.declared = declared
        self.depth = depth
        self.at = 0
        self.is_tsql = traits.family == "tsql"

    def outermost(self) -> Iterator[tuple[int, list[Step]]]:
        while self.at < len(self.tokens):
            if not self._skip(";"):
                yield self.tokens.items[self.at].start, self._statement()

    def block(self, ends: Collection[str]) -> list[Step]:
        steps: list[Step] = []
        while self.at < len(self.tokens) and self._word() not in ends:
            if ends and self.is_tsql and is_batch_end(self.tokens, self.at):
                break
            steps += self._statement()
        return steps

    def _word(self, ahead: int = 0) -> str:
        return self.tokens.word(self.at + ahead)

    def _skip(self, *words: str) -> bool:
        found = self._word() in words
        self.at += found
        return found

    def _end(self) -> int:
        return statement_end(self.tokens, self.at, self.traits.family)

    def _take(self, end: int) -> Tokens:
        taken, self.at = self.tokens[self.at : end], end
        return taken

    def _take_until(self, *words: str) -> Tokens:
        """Also passes the word itself."""
        taken = self._take(self.tokens.find([*words, ";"], self.at))
        if not self._skip(*words):
            raise unparsable(f" (it lacks {words[0]})")
        return taken

    def _statement(self) -> list[Step]:
        start, line = self.at, self.tokens.line(self.at)
        if self.depth > limits.NESTING:
            raise TooDeepError(line)
        self.depth += 1
        try:
            steps = self._dispatch(line)
        except TooDeepError:
            raise
        except Exception as error:  # whatever is wrong with one statement, the others still count
            self.at = max(self.at, start + 1)
            is_understood = isinstance(error, StatementError | RecursionError)
            return [(explained(error) if is_understood else unparsable()).at(line)]
        finally:
            self.depth -= 1
        self.declared.update(name for step in steps if isinstance(step, Assign) for name in step.names)
        return steps

    def _dispatch(self, line: int) -> list[Step]:
        word = self._word()
        if self._skip(";", "BEGIN TRANSACTION", "/") or self._skip_label():
            return []
        if self.is_tsql and word == "GO":
            self.at += 1 + self._word(1).isdigit()
            return []
        if word == "BEGIN" and self._word(1) not in _TRANSACTION and self.at + 1 < len(self.tokens):
            return self._begin(line)
        if word == "IF":
            return self._tsql_if(line) if self.is_tsql else self._choice(line)
        if word == "CASE":
            return self._choice(line)
        if word in _LOOPS:
            return self._loop(line)
        if word == "DECLARE":
            return self._declare()
        if word in ("CREATE", "ALTER", "REPLACE") and (kind := self._routine_kind()):
            return self._trigger(kind) if self.tokens.word(kind) == "TRIGGER" else self._routine(kind)
        statement = self._take(self._end())
        if word in ("DO", "EXECUTE", "EXEC"):
            return self._dynamic(statement)
        if word in ("RAISE", "PRINT", "EXPLAIN"):
            return self._mentions(statement)
        return read_around_placeholders(statement, lambda each: read_statement(each, self.traits, self.declared))

    def _mentions(self, statement: Tokens) -> list[Step]:
        """A message or a plan makes no lineage, but needs the columns that it names, as a condition does."""
        values = [statement[1:]]
        if statement.word(0) == "RAISE":
            message, *options = statement.split("USING")
            values = message.split()[1:] + [option[2:] for each in options for option in each.split()]
        elif statement.word(0) == "EXPLAIN":
            if statement.find(["INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "EXECUTE"]) < len(statement):
                raise unsupported("EXPLAIN of a write")
            start = statement.find(["SELECT", "WITH"])
            values = [statement[start:]] if start < len(statement) else values
        steps: list[Step] = []
        conditions = [each for value in values for each in self._conditions(value, steps)]
        return [*steps, Branches(statement.line(), conditions, [[]])] if conditions else steps

    def _skip_label(self) -> bool:
        if self._word() == "<" == self._word(1):
            self.at += 5
        elif self._word(1) == ":" and (self.is_tsql or self._word(2) in _LOOPS or self._word(2) == "BEGIN"):
            self.at += 2
        else:
            return False
        return True

    def _close(self) -> None:
        if not self._skip("END"):
            return
        if self.is_tsql:
            self._skip("TRY", "CATCH")
            return
        self._skip(*_BLOCK_NAMES)
        self.at += self._word(1) == ";" and self._word() != ";"  # a label

    def _begin(self, line: int) -> list[Step]:
        self.at += 1
        is_handler = self._skip("CATCH")
        self._skip("TRY", "NOT")
        self._skip("ATOMIC")
        steps = self.block(["END", "EXCEPTION"])
        if self._skip("EXCEPTION"):
            handlers: list[list[Step]] = [[]]
            while self._skip("WHEN"):
                self.at = self.tokens.find(["THEN", ";"], self.at) + 1
                handlers.append(self.block(["WHEN", "END"]))
            steps.append(Branches(line, [], handlers))
        self._close()
        return [Branches(line, [], [steps, []])] if is_handler else steps

    def _conditions(self, tokens: Tokens, problems: list[Step]) -> list[exp.Expr]:
        """A condition that can't be parsed hides lineage only if it holds a query."""
        try:
            return [parse_value(tokens, self.traits)] if tokens else []
        except StatementError as error:
            if "SELECT" in tokens.words:
                problems.append(error.at(tokens.line()))
            return []

    def _choice(self, line: int) -> list[Step]:
        choice = Branches(line)
        steps: list[Step] = []
        if self._skip("CASE"):
            choice.conditions += self._conditions(self._take(self.tokens.find(["WHEN", ";"], self.at)), steps)
        while (not choice.branches and self._skip("IF")) or self._skip("ELSEIF", "ELSIF", "WHEN"):
            choice.conditions += self._conditions(self._take_until("THEN"), steps)
            choice.branches.append(self.block(_BRANCH_ENDS))
        choice.branches.append(self.block(["END"]) if self._skip("ELSE") else [])
        self._close()
        return [*steps, choice]

    def _tsql_guarded(self, problems: list[Step]) -> tuple[list[exp.Expr], list[Step]]:
        conditions = self._conditions(self._take(self._end())[1:], problems)
        return conditions, self._statement() if self.at < len(self.tokens) else []

    def _tsql_if(self, line: int) -> list[Step]:
        steps: list[Step] = []
        choice = Branches(line)
        while True:
            conditions, branch = self._tsql_guarded(steps)
            choice.conditions += conditions
            choice.branches.append(branch)
            self._skip(";")
            has_else = self._skip("ELSE")
            if not has_else or self._word() != "IF":
                choice.branches.append(self._statement() if has_else else [])
                return [*steps, choice]

    def _loop(self, line: int) -> list[Step]:
        steps: list[Step] = []
        if self.is_tsql:
            loop = Loop(line, *self._tsql_guarded(steps))
            return [*steps, loop]
        word, conditions = self._word(), []
        self.at += 1
        if word == "WHILE":
            conditions = self._conditions(self._take_until("DO", "LOOP"), steps)
        elif word in ("FOR", "FOREACH"):
            header = self._take_until("DO", "LOOP")
            try:
                steps.append(variables.loop_record(header, self.traits))
            except StatementError as error:
                steps += [error.at(line), Assign(line, [variables.name_of(header)])]
        body = self.block(["END", "UNTIL"])
        if self._skip("UNTIL"):
            conditions = self._conditions(self._take(self.tokens.find(["END", ";"], self.at)), steps)
        self._close()
        return [*steps, Loop(line, conditions, body)]

    def _declare(self) -> list[Step]:
        if self._word(2) == "HANDLER":
            self.at = self.tokens.find(["BEGIN", ";"], self.at)
            return []
        is_lone_cursor = self.traits.family == "postgres" and self.depth == 1
        if self.traits.family in ("postgres", "snowflake", "oracle") and not is_lone_cursor:
            return self._declarations()
        return variables.declaration(self._take(self._end())[1:], self.traits)

    def _declarations(self) -> list[Step]:
        """A section in which only the first has DECLARE before it."""
        steps: list[Step] = []
        while self.at < len(self.tokens) and self._word() != "BEGIN":
            if not self._skip(";", "DECLARE"):
                declaration = self._take(self._end())
                try:
                    steps += variables.declaration(declaration, self.traits)
                except StatementError as error:
                    steps.append(error.at(declaration.line()))
        return steps

    def _routine_kind(self) -> int:
        """The index of the word PROCEDURE or its like, or 0."""
        for index in range(self.at + 1, self.at + 12):
            word = self.tokens.word(index)
            if word in _ROUTINES:
                return index if self._word() != "ALTER" or self.is_tsql else 0
            if word in ("VIEW", "AS", ";", "SCHEMA", "INDEX") or (
                word == "TABLE" and self.tokens.word(index + 1) != "FUNCTION"
            ):
                break
        return 0

    def _routine(self, kind: int) -> list[Step]:
        tokens, family = self.tokens, self.traits.family
        openers = ["AS", "BEGIN", "RETURN" if family != "oracle" else "IS", ";"]
        start = tokens.find(openers, kind)
        while tokens.word(start - 1) in ("EXECUTE", "EXEC"):
            start = tokens.find(openers, start + 1)
        header, self.at = tokens[kind:start], start
        is_function = tokens.word(kind) in ("FUNCTION", "MACRO")
        is_quoted = self._skip("AS", "IS") and tokens.is_string(self.at)
        # An expression runs to the end of its statement, and a block to its END.
        is_block = self._word() == "BEGIN" or (family == "oracle" or not is_function)
        rest = self._take(self._end()) if is_quoted or not (is_block or self.is_tsql) else None
        header = header + rest if rest and is_quoted else header
        routine = signatures.routine(header, self.traits)
        self.declared.update(each.name for each in routine.parameters)
        if rest is None:
            routine.body += self._body()
        elif not is_quoted:
            routine.body += self._expression(rest)
        elif (language := _language(header)) not in ("SQL", "PLPGSQL"):
            if is_function and (family != "postgres" or language in ("C", "INTERNAL") or "IMMUTABLE" in header.words):
                return []  # it has no way to read a table
            routine.body.append(unsupported("A routine that is not written in SQL", anywhere=True).at(routine.line))
        elif is_function and family != "postgres":
            pieces = tokenise(rest.items[0].text, self.traits, rest.line() - 1)
            routine.body += [step for each in pieces if isinstance(each, Tokens) for step in self._expression(each)]
        else:
            routine.body += self._quoted(rest, 0)
        if is_function and family == "postgres":  # whose result is that of its last statement
            routine.body[-1:] = map(_returned, routine.body[-1:])
        return [routine] if routine.body else []

    def _body(self) -> list[Step]:
        if self.is_tsql:
            return self.block(["GO"])
        declarations = self._declarations() if self.traits.name == "oracle" else []
        self.declared.update(name for step in declarations if isinstance(step, Assign) for name in step.names)
        return declarations + (self._statement() if self.at < len(self.tokens) else [])

    def _expression(self, tokens: Tokens) -> list[Step]:
        """A function with no query in it reads its arguments and nothing else, as one that is not known does."""
        tokens = tokens[tokens.word(0) in ("RETURN", "TABLE") : tokens.find([";", "OPTIONS"])]
        if "FROM" not in tokens.words and self.traits.family != "postgres":
            return []
        return [Return(tokens.line(), parse_value(tokens, self.traits).unnest())]

    def _trigger(self, kind: int) -> list[Step]:
        tokens = self.tokens
        start = tokens.find(["AS"] if self.is_tsql else _TRIGGER_BODIES, tokens.find(["ON"], kind))
        self.at = start + self.is_tsql
        is_call = self._word() == "EXECUTE" and self._word(1) in ("FUNCTION", "PROCEDURE")
        body = [signatures.call(self._take(self._end())[2:], self.traits)] if is_call else self._body()
        trigger = signatures.trigger(tokens[kind:start], self.traits)
        trigger.body += body
        return [trigger]

    def _quoted(self, tokens: Tokens, index: int) -> list[Step]:
        return read_text(tokens.items[index].text, self.traits, tokens.line(index) - 1, self.declared, self.depth)

    def _dynamic(self, statement: Tokens) -> list[Step]:
        """SQL in a string is followed only if the string is all there."""
        index = 1
        while statement.word(index) in ("IMMEDIATE", "(", "SP_EXECUTESQL", "LANGUAGE", "PLPGSQL"):
            index += 1
        ends_here = index + 1 == len(statement) or statement.word(index + 1) in (")", ",", "USING", "LANGUAGE")
        if statement.is_string(index) and ends_here:
            return self._quoted(statement, index)
        is_by_name = index == 1 and (statement.word(1) != "@" or statement.word(3) == "=")
        if is_by_name and (statement.word(0) == "EXEC" or self.traits.family in ("tsql", "oracle")):
            return [signatures.call(statement[1:], self.traits)]
        raise unsupported("SQL that is built at run time", anywhere=True)


def _returned(step: Step) -> Step:
    if isinstance(step, Plain) and (isinstance(step.tree, exp.Query | exp.Values) or step.tree.args.get("returning")):
        return Return(step.line, step.tree)
    return step


def _language(header: Tokens) -> str:
    index = header.find(["LANGUAGE"]) + 1
    return header.items[index].text.upper() if index < len(header) else "SQL"
