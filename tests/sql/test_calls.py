"""Procedures, functions and triggers: calls are followed into the bodies that are known."""

import pytest

from headwater.sql import limits
from headwater.sql.analyser import parse
from headwater.sql.results import Definition, Table

SCHEMAS = {"pay": ["id", "cust", "amount", "fee"], "cust": ["id", "vip"], "kpi": ["total"], "log": ["who", "what"]}
MARKS = {"DIRECT": ">", "INDIRECT": "~"}


def analysed(text, dialect, definitions=()):
    def known(table):
        return [each for each in definitions if each.name.parts[-1] == table.parts[-1]]

    return parse(text, dialect).analyse(lambda table: SCHEMAS.get(table.parts[-1].lower()), routines=known)


def edges(analysis, line=None):
    return {
        f"{edge.source.parts[-1]}.{edge.source_column}{MARKS[edge.type]}{each.target.parts[-1]}.{edge.column or '*'}"
        for each in analysis.statements
        if each.target and line in (None, each.line)
        for edge in each.columns
    }


OWED = "pay.amount>v.b pay.cust~v.b cust.id~v.b"
VIEW = "create view v as select owed(id) as b from cust"
ROWS = "create view v as select a as b from big(1)"
FILL = "pay.amount>kpi.total"
CALLS = {
    "sql function": (
        "postgres",
        "create function owed(c int) returns numeric language sql as $$ select sum(amount) from pay where cust = c $$",
        VIEW,
        OWED,
    ),
    "numbered parameter": (
        "postgres",
        "create function s.owed(int) returns numeric as 'select sum(amount) from pay where cust = $1' language sql",
        VIEW.replace("owed", "s.owed"),
        OWED,
    ),
    "standard body": (
        "postgres",
        "create function owed(c int) returns numeric return (select sum(amount) from pay where pay.cust = owed.c)",
        VIEW,
        OWED,
    ),
    "atomic body": (
        "postgres",
        "create function owed(c int) returns numeric begin atomic select sum(amount) from pay where cust = c; end",
        VIEW.replace("(id)", "(c => id)"),
        OWED,
    ),
    "variable and condition": (
        "postgres",
        "create function owed(c int) returns numeric as $$ declare t numeric; begin select sum(amount) into t "
        "from pay; if c > 0 then return t; end if; return 0; end $$ language plpgsql",
        VIEW,
        "pay.amount>v.b cust.id~v.b",
    ),
    "output parameter": (
        "postgres",
        "create function owed(c int, out t numeric) as $$ begin select sum(amount) into t from pay where cust = c; "
        "end $$ language plpgsql",
        VIEW,
        OWED,
    ),
    "recursion": (
        "postgres",
        "create function owed(c int) returns numeric as $$ select amount + owed(fee) from pay $$ language sql",
        VIEW,
        "pay.amount>v.b pay.fee>v.b",
    ),
    "table function": (
        "postgres",
        "create function big(n int) returns table (i int, a numeric) as $$ begin return query select id, amount "
        "from pay where fee > n; end $$ language plpgsql",
        ROWS,
        "pay.amount>v.b pay.fee~v.*",
    ),
    "set of rows": (
        "postgres",
        "create function big(n int) returns setof pay as $$ select * from pay $$ language sql",
        "create view v as select amount as b from big(1)",
        "pay.amount>v.b",
    ),
    "procedure": (
        "postgres",
        "create procedure p() language plpgsql as $$ begin insert into kpi select sum(amount) from pay; end $$",
        "call p()",
        FILL,
    ),
    "function that writes": (
        "postgres",
        "create function p() returns void language sql as $$ insert into kpi select sum(amount) from pay $$",
        "do $$ begin perform p(); end $$",
        FILL,
    ),
    "tsql function": (
        "tsql",
        "create function dbo.owed(@c int) returns money as begin return (select sum(amount) from pay where cust = @c) "
        "end",
        VIEW.replace("owed", "dbo.owed"),
        OWED,
    ),
    "tsql inline": (
        "tsql",
        "create function big(@n int) returns table as return select amount as a from pay where fee > @n",
        ROWS,
        "pay.amount>v.b pay.fee~v.*",
    ),
    "tsql table variable": (
        "tsql",
        "create function big(@n int) returns @r table (a money) as begin insert into @r select amount from pay; "
        "return; end",
        ROWS,
        "pay.amount>v.b",
    ),
    "tsql output": (
        "tsql",
        "create proc p @n int = 1, @t money output as select @t = sum(amount) from pay",
        "declare @x money; exec p @t = @x output; insert into kpi values (@x)",
        FILL,
    ),
    "mysql": (
        "mysql",
        "create function owed(c int) returns int reads sql data return (select sum(amount) from pay where cust = c)",
        VIEW,
        OWED,
    ),
    "oracle": (
        "oracle",
        "create function owed(c in number) return number is t number; begin select sum(amount) into t from pay "
        "where cust = c; return t; end",
        VIEW,
        OWED,
    ),
    "snowflake": (
        "snowflake",
        "create function owed(c int) returns number as $$ select sum(amount) from pay where cust = c $$",
        VIEW,
        OWED,
    ),
    "bigquery": (
        "bigquery",
        "create table function d.big(n int64) as select amount as a from d.pay where fee > n",
        ROWS.replace("big", "d.big"),
        "pay.amount>v.b pay.fee~v.*",
    ),
    "duckdb": ("duckdb", "create macro owed(c) as (select sum(amount) from pay where cust = c)", VIEW, OWED),
    "duckdb table": ("duckdb", "create macro big(n) as table select amount a from pay", ROWS, "pay.amount>v.b"),
}


@pytest.mark.parametrize(("dialect", "definition", "caller", "expected"), CALLS.values(), ids=CALLS)
def test_a_call_is_followed(dialect, definition, caller, expected):
    together = analysed(definition + ("\nGO\n" if dialect == "tsql" else ";\n\n") + caller, dialect)
    assert (edges(together, line=3), together.problems) == (set(expected.split()), ())
    [name] = together.routines
    apart = analysed(caller, dialect, [Definition(name, definition, dialect)])
    assert (edges(apart), apart.problems) == (set(expected.split()), ())


LOGGED = "pay.cust>log.who pay.amount>log.what"
TRIGGERS = {
    "postgres": (
        "create function f() returns trigger as $$ begin if tg_op = 'INSERT' then "
        "insert into log values (new.cust, new.amount - old.amount); end if; return new; end $$ language plpgsql;"
        "create trigger t after insert or update of fee on pay for each row when (new.id > 0) execute function f()"
    ),
    "sqlite": "create trigger t after insert on pay begin insert into log values (new.cust, new.amount); end",
    "mysql": "create trigger t after insert on pay for each row insert into log values (new.cust, new.amount)",
    "tsql": "create trigger t on pay after insert, update as insert into log select cust, amount from inserted",
}


@pytest.mark.parametrize("dialect", TRIGGERS)
def test_a_trigger_carries_its_tables_rows(dialect):
    analysis = analysed(TRIGGERS[dialect], dialect)
    assert (edges(analysis), analysis.problems) == (set(LOGGED.split()), ())


def test_a_trigger_that_sets_a_column_updates_its_own_table():
    text = (
        "create function f() returns trigger as $$ begin new.fee := new.amount / 10; "
        "select id into new.cust from cust where vip; return new; end $$ language plpgsql;"
        "create trigger t before insert on pay for each row execute procedure f()"
    )
    assert edges(analysed(text, "postgres")) == {"pay.amount>pay.fee", "cust.id>pay.cust", "cust.vip~pay.cust"}


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("postgres", "call refill()"),
        ("postgres", "select refill()"),
        ("postgres", "create trigger t after insert on pay execute function refill()"),
        ("tsql", "exec dbo.refill 1"),
    ],
)
def test_a_call_of_an_unknown_body_is_a_problem_that_names_it(dialect, text):
    [problem] = analysed(text, dialect).problems
    assert "refill" in problem.message


def test_a_body_that_cannot_be_read_is_a_problem_at_its_call():
    text = "create function f() returns int as $$ return 1 $$ language plpython3u"
    [problem] = analysed("\n\nselect f() from pay", "postgres", [Definition(Table(("f",)), text, "postgres")]).problems
    assert (problem.line, "not written in SQL" in problem.message) == (3, True)


@pytest.mark.parametrize(("argument", "kinds"), [("(select max(fee) from pay)", {"limit"}), ("1", set())])
def test_calls_that_multiply_are_cut_off_only_if_they_carry_data(argument, kinds):
    text = "create procedure p0(n int) as $$ delete from kpi $$;"
    text += "".join(f"create procedure p{n + 1}(n int) as $$ {f'call p{n}({argument});' * 9} $$;" for n in range(9))
    assert {problem.kind for problem in analysed(text, "postgres").problems} == kinds


def test_a_routine_that_is_first_called_past_the_limit_still_counts(monkeypatch):
    monkeypatch.setattr(limits, "CALLED_STATEMENTS", 10)
    note = "create procedure note(n int) as $$ insert into log (who) values (n) $$"
    fill = "create procedure fill() as $$ insert into kpi select amount from pay $$"
    known = [Definition(Table((name,), (False,)), text, "postgres") for name, text in [("note", note), ("fill", fill)]]
    analysis = analysed("call note((select id from cust));" * 40 + "call fill()", "postgres", known)
    assert edges(analysis) == {"cust.id>log.who", FILL}
    assert [each.kind for each in analysis.problems] == ["limit"]
    assert len(analysis.statements) < 20
