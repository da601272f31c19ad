import sqlite3

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import sqlalchemy

loans = pd.read_csv("loans.csv")
members = pd.read_csv("members.csv")
books = pd.read_csv("books.csv")

cursor = sqlite3.connect(":memory:").cursor()
cursor.execute("CREATE TABLE shelf (book, cost)")
cursor.executemany("INSERT INTO shelf (cost, book) VALUES (?, ?)", books[["price", "book"]].values.tolist())
cursor.execute("CREATE TABLE people (member, age)")
cursor.executemany("INSERT INTO people VALUES (?, ?)", members.set_index("member")[["age"]].itertuples(name=None))
cursor.execute("SELECT 1, cost * 2, book FROM shelf")
pd.DataFrame(cursor.fetchall(), columns=["one", "twice", "book"])[["twice", "book"]].to_csv("out_a.csv", index=False)
# out_a: twice=books.price book=books.book

cursor.execute("SELECT max(age) FROM people")
oldest = cursor.fetchone()[0]
(loans["days"] / oldest).rename("part").to_csv("out_b.csv", index=False)
# out_b: part=loans.days,members.age

wanted = ",".join(map(str, loans["book"].head(2).tolist()))
pd.read_sql(f"SELECT cost FROM shelf WHERE book IN ({wanted})", cursor.connection).to_csv("out_c.csv", index=False)
# out_c: cost=books.price

duckdb.sql(f"SELECT loan FROM loans WHERE days < {members['age'].min()}").write_csv("out_d.csv")
# out_d: loan=loans.loan

fetched = duckdb.sql("SELECT desk, days + 1 FROM loans").fetchall()
pd.DataFrame(fetched, columns=["desk", "later"]).to_csv("out_e.csv", index=False)
# out_e: desk=loans.desk later=loans.days

changed = books[["book", "price"]].values.tolist()
for row in changed:
    row.reverse()
pd.DataFrame(changed, columns=["price", "book"]).to_csv("out_f.csv", index=False)
# out_f: price=? book=?

engine = sqlalchemy.create_engine("sqlite://")
members.to_sql("members", engine)
books.to_sql("books", engine)
with engine.connect() as connection:
    connection.execute(sqlalchemy.text("SELECT * FROM members")).all()
    found = connection.execute(sqlalchemy.text("SELECT tags, price FROM books")).all()
pd.DataFrame(found, columns=["tags", "price"]).to_csv("out_g.csv", index=False)
# out_g: tags=books.tags price=books.price


def ids(frame):
    return {int(each) for each in frame["member"]}


borrowers, young = ids(loans), ids(members[members["age"] < 40])
members.loc[members["member"].isin(young), ["name"]].to_csv("out_h.csv", index=False)
# out_h: name=members.name


def terms(row):
    weeks = row["days"] / 7
    return weeks + 1, row.desk.upper()


i = loans[["loan"]].copy()
i[["weeks", "desk"]] = loans.apply(terms, axis=1, result_type="expand")
i["hour"] = pd.DatetimeIndex(loans["taken"]).hour
i["code"] = pd.Categorical(loans["desk"]).codes
i["sum"] = np.vectorize(lambda a, b: a + b)(loans["days"], loans["book"])
i.to_csv("out_i.csv", index=False)
# out_i: loan=loans.loan weeks=loans.days desk=loans.desk hour=loans.taken code=loans.desk sum=loans.days,loans.book

spans = pl.read_csv("loans.csv", columns=["desk", "days", "book"])
spans.group_by("desk").agg(pl.all().sum()).write_csv("out_j.csv")
# out_j: desk=loans.desk days=loans.days book=loans.book

spans.select(s=pl.struct("days", "book")).select(pl.col("s").struct.field("days")).write_csv("out_k.csv")
# out_k: days=?

ages = members.set_index("member")["age"].head(2)
ages.combine_first(books.set_index("book")["price"]).rename("value").rename_axis("key").to_csv("out_l.csv")
# out_l: key=members.member,books.book value=members.age,books.price

loans[["days", "book"]].T.T.to_csv("out_m.csv", index=False)
# out_m: days=loans.days book=loans.book


def greeting(row):
    age = row["age"]
    if age > 40:
        return row["name"]
    return row["town"]


members.apply(greeting, axis=1).rename("text").to_csv("out_n.csv", index=False)
# out_n: text=members.name,members.town

counts = {"towns": members["town"].nunique(), "ages": members["age"].head(3).nunique()}
pd.DataFrame([counts]).to_csv("out_o.csv", index=False)
# out_o: towns=members.town ages=members.age

summary = []
for desk, part in loans.groupby("desk"):
    summary.append({"desk": desk, "longest": int(part["days"].max()), "books": part["book"].nunique(), "n": len(part)})
pd.DataFrame(summary).to_csv("out_p.csv", index=False)
# out_p: desk=loans.desk longest=loans.days books=loans.book

long, old = loans[loans["days"] > 9], pl.from_pandas(members).filter(pl.col("age") > 40)
pd.DataFrame({"long": [long.shape[0]], "old": [old.height]}).to_csv("out_q.csv", index=False)
