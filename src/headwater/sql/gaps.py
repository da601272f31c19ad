"""Giving up on one statement, so that the rest of its script still counts."""

from headwater.sql.results import AnalysisProblem, ProblemKind


class StatementError(Exception):
    """Never leaves the analyser: it becomes a problem."""

    def __init__(self, kind: ProblemKind, message: str, *, anywhere: bool = False) -> None:
        super().__init__(message)
        self.kind, self.anywhere = kind, anywhere

    def at(self, line: int) -> AnalysisProblem:
        return AnalysisProblem(line, self.kind, str(self), anywhere=self.anywhere)


def past_limit(what: str) -> StatementError:
    return StatementError(ProblemKind.LIMIT, f"This statement {what}, so it is left out. Split it into smaller ones.")


def unsupported(what: str, *, anywhere: bool = False) -> StatementError:
    message = f"{what} is not followed, so its lineage is missing. Declare it, or report it from the running job."
    return StatementError(ProblemKind.UNSUPPORTED, message, anywhere=anywhere)


def built_at_run_time() -> StatementError:
    return unsupported("SQL that is built at run time", anywhere=True)


def unparsable(detail: str = "") -> StatementError:
    message = f"This statement can't be parsed{detail}, so it is left out. Check it, and the dialect."
    return StatementError(ProblemKind.PARSE, message)


def explained(error: Exception) -> StatementError:
    """sqlglot's own messages are dropped, since they quote the SQL."""
    if isinstance(error, StatementError):
        return error
    if isinstance(error, RecursionError):
        return past_limit("is nested too deeply")
    return unsupported(f"A form in this statement ({type(error).__name__})")


def no_value(
    name: str, line: int, kind: ProblemKind = ProblemKind.UNSUPPORTED, *, anywhere: bool = False
) -> AnalysisProblem:
    """For a placeholder that matters to the lineage."""
    if not name:
        what = "A table whose name is decided at run time" if anywhere else "SQL that is built at run time"
        return unsupported(what, anywhere=True).at(line)
    if name in ("ref()", "source()"):
        message = f"The macro {name} is not known. For a dbt model, run `dbt compile` and give target/manifest.json."
    elif name.endswith("()"):
        message = (
            f"The macro {name} is not known. Ingest the compiled SQL, or give its text with --var {name[:-2]}=TEXT."
        )
    else:
        message = f"{name} has no value. Give it with --var {name}=VALUE."
    return AnalysisProblem(line, kind, message, anywhere=anywhere)
