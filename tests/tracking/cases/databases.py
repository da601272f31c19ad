import sqlite3

import pandas as pd
import sqlalchemy as sa

memory = sqlite3.connect(":memory:")
memory.row_factory = sqlite3.Row
pd.read_csv("loans.csv").to_sql("loans", memory, index=False)
pd.read_csv("members.csv").to_sql("members", memory, index=False)
cursor = memory.cursor()
cursor.executescript("""
    CREATE VIEW long AS SELECT * FROM loans WHERE days > 6;
    CREATE TABLE totals (place TEXT, total REAL);
    INSERT INTO totals SELECT town, sum(l.fee) FROM long l JOIN members USING (member) GROUP BY town;
""")
cursor.execute("UPDATE totals SET total = total * ? WHERE place <> ?", (2, "oak"))
totals = pd.read_sql_query("SELECT * FROM totals", memory, index_col="place")
with sqlite3.connect("shelf.sqlite") as shelf:
    totals.to_sql("out_a", shelf)
# out_a: place=members.town total=loans.fee

memory.execute("ATTACH DATABASE 'shelf.sqlite' AS shelf")
memory.execute("CREATE TABLE shelf.out_b AS SELECT name, age / 10 AS decade FROM members")
memory.execute("ALTER TABLE shelf.out_b ADD COLUMN years INT")
memory.execute("UPDATE shelf.out_b SET years = decade * 10")
memory.commit()
# out_b: name=members.name decade=members.age years=members.age

shelf.execute("CREATE TABLE out_c (who TEXT, age INT)")
shelf.executemany("INSERT INTO out_c VALUES (?, ?)", memory.execute("SELECT name, age FROM members").fetchall())
shelf.commit()
# out_c: who=members.name age=members.age

engine = sa.create_engine("sqlite://")
pd.read_csv("books.csv").to_sql("books", engine, index=False)
with engine.begin() as connection:
    connection.execute(sa.text("CREATE TABLE dear AS SELECT book, price * 2 AS twice FROM books WHERE price > 5"))
dear = sa.Table("dear", sa.MetaData(), autoload_with=engine)
frame = pd.read_sql(sa.select(dear.c.twice.label("cost")).where(dear.c.book > 11), engine)
frame.to_sql("out_d", sa.create_engine("sqlite:///shelf.sqlite"), index=False)
# out_d: cost=books.price
pd.read_sql_table("books", engine, columns=["tags"]).to_csv("out_e.csv", index=False)
# out_e: tags=books.tags
memory.close()
shelf.close()
