"""Reads a script's structure: BEGIN, IF, loops and labels."""

from collections.abc import Callable, Collection, Iterator

from sqlglot import exp

from headwater.sql import limits
from headwater.sql.dialects import Traits
from headwater.sql.gaps import StatementError, explained, past_limit, unparsable
from headwater.sql.parsing.boundaries import is_batch_end
from headwater.sql.parsing.commands.dispatch import read_statement
from headwater.sql.parsing.internals import TokenType
from headwater.sql.parsing.parser import parse_value
from headwater.sql.parsing.procedural import calls, cursors, routines, variables
from headwater.sql.parsing.reader import TokenReader
from headwater.sql.parsing.repairs.patterns import matched
from headwater.sql.parsing.steps import Assign, Branches, Loop, Plan, Step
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
_BRANCH_ENDS = frozenset(["ELSEIF", "ELSIF", "ELSE", "WHEN", "END"])
_QUERIES = ("SELECT", "WITH")
_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE", "CREATE")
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
        steps += (
            [piece] if isinstance(piece, AnalysisProblem) else BlockReader(piece, traits, declared, depth).block(())
        )
    return steps


def statements_in(tokens: Tokens, traits: Traits, declared: set[str]) -> Iterator[tuple[int, list[Step]]]:
    """The outermost ones, each with its place in the text. `declared` gains the variables that they declare."""
    return BlockReader(tokens, traits, declared, 0).outermost()


class BlockReader(TokenReader):
    def outermost(self) -> Iterator[tuple[int, list[Step]]]:
        while self.at < len(self.tokens):
            if not self.skip(";"):
                yield self.tokens.items[self.at].start, self.statement()

    def block(self, ends: Collection[str]) -> list[Step]:
        steps: list[Step] = []
        while self.at < len(self.tokens) and self.word() not in ends:
            if ends and self.is_tsql and is_batch_end(self.tokens, self.at):
                break
            steps += self.statement()
        return steps

    def statement(self) -> list[Step]:
        return self.attempt(lambda: self._dispatch(self.tokens.line(self.at)))

    def attempt(self, read: Callable[[], list[Step]]) -> list[Step]:
        start, line = self.at, self.tokens.line(self.at)
        if self.depth > limits.NESTING:
            raise TooDeepError(line)
        self.depth += 1
        try:
            steps = read()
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
        if self.word() == "DEFINE" and self.traits.family == "snowflake":  # as its declarative projects say it
            self.tokens.items[self.at].token_type, self.tokens.words[self.at] = TokenType.CREATE, "CREATE"
        word = self.word()
        if self.skip(";", "BEGIN TRANSACTION", "/") or self._skip_label():
            return []
        if self.is_tsql and word == "GO":
            self.at += 1 + self.word(1).isdigit()
            return []
        is_transaction = self.word(1) in _TRANSACTION and not (self.is_tsql and self.word(1) == ";")
        if word == "BEGIN" and not is_transaction and self.at + 1 < len(self.tokens):
            return self._begin(line)
        if word == "IF":
            return self._tsql_if(line) if self.is_tsql else self._choice(line)
        if word == "CASE":
            return self._choice(line)
        if word in _LOOPS:
            return self._loop(line)
        if word == "DECLARE":
            return self._declare()
        if word == "FORALL":
            return self._forall(line)
        if word in ("CREATE", "ALTER", "REPLACE") and (defined := routines.definition(self)) is not None:
            return defined
        local, statement = routines.in_with_clause(self, self.end())
        if word in ("DO", "EXECUTE", "EXEC"):
            return self._dynamic(statement)
        if word in ("RAISE", "PRINT"):
            return self._mentions(statement)
        return local + (self._explain(statement) if word == "EXPLAIN" else self._simple(statement))

    def _simple(self, statement: Tokens) -> list[Step]:
        return read_around_placeholders(statement, lambda each: read_statement(each, self.traits, self.declared))

    def _explain(self, statement: Tokens) -> list[Step]:
        """With ANALYZE, a write is really run."""
        start, write = statement.find([*_QUERIES, *_WRITES]), statement.find(_WRITES)
        if start == len(statement):
            return self._mentions(statement)
        is_run = matched(r".*?ANALY[SZ]E (?!FALSE |OFF |0 )", statement[:start]) and self.traits.family != "mysql"
        if is_run and write < statement.find(["SELECT"]):
            return self._simple(statement[start:])
        start = statement.find(_QUERIES) if statement.word(start) == "CREATE" else start
        return [Plan(statement.line(), self._simple(statement[start:]))] if start < len(statement) else []

    def _mentions(self, statement: Tokens) -> list[Step]:
        """A message makes no lineage, but needs the columns that it names, as a condition does."""
        values = [statement[1:]]
        if statement.word(0) == "RAISE":
            message, *options = statement.split("USING")
            values = message.split()[1:] + [option[2:] for each in options for option in each.split()]
        steps: list[Step] = []
        conditions = [each for value in values for each in self._conditions(value, steps)]
        return [*steps, Branches(statement.line(), conditions, [[]])] if conditions else steps

    def _skip_label(self) -> bool:
        if self.word() == "<" == self.word(1):
            self.at += 5
        elif self.word(1) == ":" and (self.is_tsql or self.word(2) in _LOOPS or self.word(2) == "BEGIN"):
            self.at += 2
        else:
            return False
        return True

    def _begin(self, line: int) -> list[Step]:
        self.at += 1
        is_handler = self.skip("CATCH")
        self.skip("TRY", "NOT")
        if self.skip("ATOMIC") and self.is_tsql and self.skip("WITH"):
            self.take_until(")")
        steps = self.block(["END", "EXCEPTION"])
        if self.skip("EXCEPTION"):
            handlers: list[list[Step]] = [[]]
            while self.skip("WHEN"):
                self.at = self.tokens.find(["THEN", ";"], self.at) + 1
                handlers.append(self.block(["WHEN", "END"]))
            steps.append(Branches(line, [], handlers))
        self.close()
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
        if self.skip("CASE"):
            choice.conditions += self._conditions(self.take(self.tokens.find(["WHEN", ";"], self.at)), steps)
        while (not choice.branches and self.skip("IF")) or self.skip("ELSEIF", "ELSIF", "WHEN"):
            choice.conditions += self._conditions(self.take_until("THEN"), steps)
            choice.branches.append(self.block(_BRANCH_ENDS))
        choice.branches.append(self.block(["END"]) if self.skip("ELSE") else [])
        self.close()
        return [*steps, choice]

    def _tsql_guarded(self, problems: list[Step]) -> tuple[list[exp.Expr], list[Step]]:
        conditions = self._conditions(self.take(self.end())[1:], problems)
        return conditions, self.statement() if self.at < len(self.tokens) else []

    def _tsql_if(self, line: int) -> list[Step]:
        steps: list[Step] = []
        choice = Branches(line)
        while True:
            conditions, branch = self._tsql_guarded(steps)
            choice.conditions += conditions
            choice.branches.append(branch)
            self.skip(";")
            has_else = self.skip("ELSE")
            if not has_else or self.word() != "IF":
                choice.branches.append(self.statement() if has_else else [])
                return [*steps, choice]

    def _loop(self, line: int) -> list[Step]:
        steps: list[Step] = []
        if self.is_tsql:
            loop = Loop(line, *self._tsql_guarded(steps))
            return [*steps, loop]
        word, conditions = self.word(), []
        self.at += 1
        if word == "WHILE":
            conditions = self._conditions(self.take_until("DO", "LOOP"), steps)
        elif word in ("FOR", "FOREACH"):
            header = self.take_until("DO", "LOOP")
            try:
                steps += cursors.loop_record(header, self.traits)
            except StatementError as error:
                steps += [error.at(line), Assign(line, [variables.name_of(header)])]
        body = self.block(["END", "UNTIL"])
        if self.skip("UNTIL"):
            conditions = self._conditions(self.take(self.tokens.find(["END", ";"], self.at)), steps)
        self.close()
        return [*steps, Loop(line, conditions, body)]

    def _forall(self, line: int) -> list[Step]:
        header = self.take(self.tokens.find(["INSERT", "UPDATE", "DELETE", "MERGE", "EXECUTE", ";"], self.at))
        return [Assign(line, [variables.name_of(header[1:])]), *self.statement()]

    def _declare(self) -> list[Step]:
        if self.word(2) == "HANDLER":
            self.at = self.tokens.find(["BEGIN", ";"], self.at)
            return []
        is_lone_cursor = self.traits.family == "postgres" and self.depth == 1
        if self.traits.family in ("postgres", "snowflake", "oracle") and not is_lone_cursor:
            return routines.declarations(self)
        return variables.declaration(self.take(self.end())[1:], self.traits)

    def quoted(self, tokens: Tokens, index: int) -> list[Step]:
        return read_text(tokens.items[index].text, self.traits, tokens.line(index) - 1, self.declared, self.depth)

    def _dynamic(self, statement: Tokens) -> list[Step]:
        """A string that is all there is read at once, since it may define routines."""
        index = 1
        while statement.word(index) in ("IMMEDIATE", "(", "LANGUAGE", "PLPGSQL"):
            index += 1
        ends_here = (
            index + 1 == len(statement)
            or statement.word(index + 1) == "LANGUAGE"
            or statement.words[index + 1 :] == [")"]
        )
        if statement.is_string(index) and ends_here:
            return self.quoted(statement, index)
        if statement.word(1) in ("AS", "TASK", "ALERT"):
            return []  # it changes the user, or starts what is defined elsewhere
        if statement.word(0) == "DO" and self.traits.family == "mysql":
            return self._mentions(statement)
        if index == 1 and (statement.word(0) == "EXEC" or self.traits.family in ("tsql", "oracle")):
            assignment = variables.assignment(statement[1:], self.traits, set())
            return [assignment] if assignment else calls.call(statement[1:], self.traits)
        return calls.dynamic(statement[1 + (statement.word(1) == "IMMEDIATE") :], self.traits)
