import hashlib

import numpy as np
import pandas as pd
import polars as pl

loans = pd.read_csv("loans.csv", parse_dates=["taken"]).sort_values(["member", "taken"])
members = pd.read_csv("members.csv").set_index("member")


def grade(row):
    if row["days"] > 15:
        return "slow"
    return "dear" if row["fee"] > 4 else "fine"


def scaled(values, low, high):
    return (values - low) / (high - low)


def distance(x, y):
    angle = np.radians(x) - np.radians(y)
    return 2 * np.arcsin(np.sqrt(np.sin(angle / 2) ** 2))


a = pd.DataFrame(index=loans.index)
a["grade"] = loans.apply(grade, axis=1)
a["scaled"] = scaled(loans["days"], members["age"].min() * 0.5, loans["book"].max() + 100)
a["distance"] = distance(loans["days"].to_numpy(), loans["book"].to_numpy())
a["hash"] = loans["desk"].map(lambda desk: hashlib.sha256(desk.encode()).hexdigest())
a["visit"] = (loans.groupby("member")["taken"].diff() > pd.Timedelta(days=4)).groupby(loans["member"]).cumsum()
a["age"] = members.loc[loans["member"], "age"].to_numpy()
a["town"] = loans["member"].apply(lambda member: members.at[member, "town"])
a["joined"] = loans[["desk", "book"]].astype(str).agg("-".join, axis=1)
a["quarter"] = loans["taken"].dt.to_period("M").astype(str)
a["code"] = loans["desk"].astype("category").cat.codes
a["third"] = pd.qcut(loans["days"].rank(method="first"), 3, labels=False) + loans["fee"].mask(loans["days"] > 9, 0)
a = a.assign(part=float(members["fee"].sum()) / 2)
a.to_csv("out_a.csv", index=False)
# out_a: grade=loans.days,loans.fee scaled=loans.days,members.age,loans.book distance=loans.days,loans.book
# out_a: hash=loans.desk visit=loans.taken age=members.age town=members.town,loans.member? joined=loans.desk,loans.book
# out_a: quarter=loans.taken code=loans.desk third=loans.days,loans.fee part=members.fee

b = loans.groupby("desk").agg(books=("book", lambda books: ",".join(map(str, sorted(set(books))))), n=("fee", "count"))
b["share"] = loans.groupby("desk")["days"].sum() / loans["days"].sum()
b.loc["all"] = b.iloc[0]
b.reset_index().to_csv("out_b.csv", index=False)
# out_b: desk=loans.desk books=loans.book n=loans.fee share=loans.days


def with_change(group):
    group = group.copy()
    group["change"] = group["days"].pct_change()
    return group


c = loans.groupby("member", group_keys=False)[["loan", "days"]].apply(with_change)
c.to_csv("out_c.csv", index=False)
# out_c: loan=loans.loan days=loans.days change=loans.days

d = loans.pivot_table(index="desk", values="days", aggfunc=["min", "max"]).droplevel(1, axis=1)
d.to_csv("out_d.csv")
# out_d: desk=loans.desk min=loans.days max=loans.days

recent = loans.groupby("desk")[["taken", "days"]].apply(lambda g: g.sort_values("taken")).reset_index(level=0)
recent.groupby("desk").rolling("3D", on="taken")["days"].sum().to_csv("out_f.csv")
# out_f: desk=loans.desk taken=loans.taken days=loans.days

born = pd.to_datetime({"year": 2030 - members["age"], "month": 1, "day": 1})
born.rename("born").to_csv("out_g.csv", index=False)
# out_g: born=members.age

books = pl.scan_csv("books.csv").rename({"tags": "structure"})
books.select(
    pl.col("structure").str.split("|").list.eval(pl.element().str.to_uppercase()).list.join("+"),
    pl.coalesce(pl.when(pl.col("book") > 12).then("price"), pl.col("price").mean()).alias("filled"),
    pl.max_horizontal(pl.exclude("structure")).alias("most"),
    pl.col("price").shift().over(order_by="book").alias("before"),
).sink_csv("out_e.csv")
# out_e: structure=books.tags filled=books.price most=books.book,books.price before=books.price
