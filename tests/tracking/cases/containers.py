import csv
import json
import math
from collections import Counter, defaultdict, namedtuple

import numpy as np
import pandas as pd
import polars as pl

loans = pd.read_csv("loans.csv")
members = pd.read_csv("members.csv")

a = pd.DataFrame({"initial": [desk[0] for desk in loans["desk"]]})
a["product"] = [days * book for days, book in zip(loans["days"], loans["book"], strict=True)]
a["second"] = [book for _, (_, book) in enumerate(zip(loans.index, loans.book, strict=True))]
a["band"] = ["long" if row.days > 9 else "short" for row in loans.itertuples()]
a["root"] = list(map(math.sqrt, loans["days"]))
ages = {row["member"]: row["age"] for _, row in members.iterrows()}
a["age"] = [ages[member] for member in loans["member"]]
a["town"] = loans["member"].map({each["member"]: each["town"] for each in members.to_dict("records")})
by_member = members.set_index("member").to_dict("index")
a["name"] = [by_member.get(member, {}).get("name") for member in loans["member"]]
for column in ("days", "book"):
    a[f"half_{column}"] = [value / 2 for value in loans[column]]
a.to_csv("out_a.csv", index=False)
# out_a: initial=loans.desk product=loans.days,loans.book second=loans.book band=loans.days root=loans.days
# out_a: age=members.age town=members.town name=members.name half_days=loans.days half_book=loans.book

records = loans[["loan", "days", "book"]].to_dict("records")
for record in records:
    record["weeks"] = record["days"] / 7
    record["book"] = record["weeks"] + record["loan"]
pd.DataFrame([{**record, "long": record["days"] > 9} for record in records if record["loan"] > 103]).to_csv(
    "out_b.csv", index=False
)
# out_b: loan=loans.loan days=loans.days weeks=loans.days book=loans.days,loans.loan long=loans.days

totals, seen = defaultdict(float), defaultdict(list)
for desk, days, book in loans[["desk", "days", "book"]].values:
    totals[desk] += days
    seen[desk].append(book)
pd.DataFrame([(k, v, max(seen[k]) + min(seen[k])) for k, v in sorted(totals.items())], columns=list("xyz")).to_csv(
    "out_c.csv", index=False
)
# out_c: x=loans.desk y=loans.days z=loans.book

pd.DataFrame(Counter(loans["desk"]).most_common(), columns=["desk", "n"]).to_csv("out_d.csv", index=False)
# out_d: desk=loans.desk

grid = loans[["days", "book", "member"]].to_numpy()
scaled = (grid - grid.mean(axis=0)) / grid.std(axis=0)
e = pd.DataFrame({"first": grid[:, 0], "last": scaled[:, -1], "sum": grid[:, :2].sum(axis=1), "t": grid.T[1]})
e[["p", "q"]] = np.column_stack([grid[:, 2], loans["loan"]])
e.to_csv("out_e.csv", index=False)
# out_e: first=loans.days last=loans.member sum=loans.days,loans.book t=loans.book p=loans.member q=loans.loan

with open("members.csv") as file:
    people = [{"who": row["name"].upper(), "age": int(row["age"])} for row in csv.DictReader(file)]
pd.DataFrame(people).to_csv("out_f.csv", index=False)
# out_f: who=members.name age=members.age

states = []
for row in loans.itertuples():
    if row.days > 15:  # noqa: SIM108
        label = "slow"
    else:
        label = "quick"
    states.append(label)
kinds = []
for row in loans.itertuples():
    if row.book > 13:  # noqa: SIM108
        label = "new"
    else:
        label = row.desk
    kinds.append(label)
g = loans.assign(state=states, kind=kinds, flag="fine", copied=0)
for at, row in loans.iterrows():
    if row["book"] > 13:
        g.at[at, "flag"] = "new"
    g.at[at, "copied"] = row["days"]
    if row["member"] == 2:
        g = g.drop(at)
g[["state", "kind", "flag", "copied"]].to_csv("out_g.csv", index=False)
# out_g: state=loans.days kind=loans.desk flag=loans.book copied=loans.days

fees = members.set_index("member")["fee"].to_dict()
h = loans[["member", "days", "book"]].copy()
h["daily"] = h.apply(lambda row: fees[row["member"]] * row["book"], axis=1)
h["due"] = h.apply(lambda row: fees[row["member"]] * row["days"], axis=1)
h["dump"] = h.apply(lambda row: json.dumps({"d": int(row["days"])}), axis=1)
h["any"] = h.apply(lambda row: sum(row[name] for name in ["days", "book"]), axis=1)
h[["daily", "due", "dump", "any"]].to_csv("out_h.csv", index=False)
# out_h: daily=members.fee,loans.book due=members.fee,loans.days dump=loans.days any=loans.days,loans.book

desks = loans["desk"].head(3).unique()
counts = {"a": len(desks), "b": len(set(loans["book"].head(4))), "c": len(loans["days"].drop_duplicates())}
pd.DataFrame([counts | {"d": loans.groupby("days").ngroups}]).to_csv("out_i.csv", index=False)
# out_i: a=loans.desk b=loans.book c=loans.days d=loans.days

spans = pl.read_csv("loans.csv")
pl.DataFrame([{"id": row["loan"], "weeks": row["days"] / 7} for row in spans.iter_rows(named=True)]).write_csv(
    "out_j.csv"
)
# out_j: id=loans.loan weeks=loans.days

means = []
for name in ("days", "book"):
    means.append(loans[name].mean() + 0)
loans.assign(x=int(means[0]))[["x"]].to_csv("out_k.csv", index=False)
# out_k: x=?


class Shelf:
    def __init__(self):
        self.books = pd.read_csv("books.csv")
        self.prices = dict(zip(self.books["book"], self.books["price"], strict=True))

    def cost(self, row):
        return self.prices[row["book"]] * row["days"]


Span = namedtuple("Span", "short long")
spans = pd.DataFrame(Span(row.days, long=row.book) for row in loans.itertuples())
doubled = pd.DataFrame({name: [value * 2 for value in loans[name]] for name in ["member", "loan"]})
spans.join(doubled).assign(cost=loans.apply(Shelf().cost, axis=1), id=loans.index).to_csv("out_l.csv", index=False)
# out_l: short=loans.days long=loans.book member=loans.member loan=loans.loan cost=books.price,loans.days

busy = []
for _, part in loans.groupby("desk"):
    if part["days"].max() == loans["days"].max():
        busy.append(part)
pd.concat(busy)[["loan"]].to_csv("out_m.csv", index=False)
# out_m: loan=loans.loan
