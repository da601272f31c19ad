import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

con = duckdb.connect()
con.execute("CREATE TABLE loans AS SELECT * FROM read_csv_auto('loans.csv')")
con.execute("CREATE TEMP TABLE long AS SELECT member, days * 24 AS hours FROM loans WHERE days > ?", [5])
con.register("people", pd.read_csv("members.csv").rename(columns={"town": "place"}))
found = con.execute("SELECT place, sum(hours), 1 AS one FROM long JOIN people USING (member) GROUP BY ALL").fetchdf()
found.set_axis(["place", "hours", "one"], axis=1).to_csv("out_a.csv", index=False)
# out_a: place=members.town hours=loans.days

books = con.read_csv("books.csv")
joined = con.table("loans").filter("days > 3").join(books, "book")
joined.aggregate("desk, sum(price * days) AS worth").order("desk").write_csv("out_b.csv")
# out_b: desk=loans.desk worth=books.price,loans.days


def oldest(frame):
    ranked = con.sql("SELECT town, age, rank() OVER (PARTITION BY town ORDER BY age DESC) AS n FROM frame")  # noqa: F841
    return con.sql("SELECT town, age FROM ranked WHERE n = 1").pl()


oldest(pl.read_csv("members.csv")).write_csv("out_c.csv")
# out_c: town=members.town age=members.age

con.execute("""
    CREATE TABLE stock (book INT, tags TEXT, price DOUBLE);
    COPY stock FROM 'books.csv' (HEADER);
    ALTER TABLE stock ADD COLUMN taxed DOUBLE;
    UPDATE stock SET taxed = price * 1.2;
    COPY (SELECT * EXCLUDE (tags, price) FROM stock) TO 'out_d.csv' (HEADER);
""")
# out_d: book=books.book taxed=books.price

con.from_df(pd.read_csv("members.csv")).project("upper(name) AS loud").to_parquet("out_e.parquet")
# out_e: loud=members.name

table = pyarrow.csv.read_csv("loans.csv")
table = table.append_column("cost", pc.multiply(table["fee"], table.column("days"))).filter(pc.field("book") > 11)
totals = table.group_by("desk").aggregate([("cost", "sum")])
pq.write_table(totals.rename_columns({"cost_sum": "cost"}), "out_f.parquet")
# out_f: desk=loans.desk cost=loans.fee,loans.days

people = pa.Table.from_pandas(pd.read_csv("members.csv")).select(["member", "age"])
table.join(people, "member").select(["loan", "age"]).to_pandas().to_csv("out_g.csv", index=False)
# out_g: loan=loans.loan age=members.age

pq.write_table(con.sql("SELECT age + 1 AS next FROM people").to_arrow_table(), "out_h.parquet")
# out_h: next=members.age

con.sql("PIVOT loans ON desk USING sum(days) GROUP BY member").df()[["member", "east"]].to_csv("out_i.csv", index=False)
# out_i: member=loans.member east=loans.days
con.close()
