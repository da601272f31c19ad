import csv
import os
from functools import partial

import numpy as np
import pandas as pd

loans, books, members = pd.read_csv("loans.csv"), pd.read_csv("books.csv"), pd.read_csv("members.csv")
price, age = dict(zip(books["book"], books["price"], strict=True)), members.set_index("member")["age"]
top = float(books["price"].max())


def doubled(values):
    return float(values.sum()) * 2


def scaled(factor, row):
    return row["days"] * factor


a = pd.DataFrame({"both": loans["member"].apply(lambda member: age[member] * top)})
a["group"] = loans.groupby("book")["days"].transform(lambda days: days * price[days.name])
a["vector"] = np.vectorize(lambda days: days * top)(loans["days"])
a["bound"] = loans.apply(partial(scaled, 2), axis=1)
a.to_csv("out_a.csv", index=False)
# out_a: both=members.age,books.price,loans.member? group=loans.days,books.price vector=loans.days,books.price
# out_a: bound=loans.days

b = loans.groupby("desk").agg(x=("days", lambda days: days.sum() * top), y=("fee", lambda fee: fee.sum()))
b["z"] = loans.groupby("desk")[["days", "fee"]].apply(lambda part: part["days"].sum() * top)
b["w"] = loans.groupby("desk").agg({"days": ["sum", lambda days: days.max() * top]}).iloc[:, 1]
b["v"] = loans.groupby("desk")["days"].agg(lambda days, factor: days.sum() * factor, top)
b["u"] = loans.pivot_table("days", "desk", aggfunc=lambda days: days.sum() * top)["days"]
doubled(members["age"])
b["t"] = loans.groupby("desk")["days"].agg(doubled)
b.to_csv("out_b.csv", index=False)
# out_b: x=loans.days,books.price y=loans.fee z=loans.days,books.price w=loans.days,books.price
# out_b: v=loans.days,books.price u=loans.days,books.price t=loans.days

with open("loans.csv") as source, open("out_c.csv", "w", newline="") as target:
    writer = csv.DictWriter(target, ["place", "days"], extrasaction="ignore")
    writer.writeheader()
    for record in csv.DictReader(source):
        if int(record["book"]) > 12:
            writer.writerow({"place": record["desk"], "days": int(record["days"]) + int(record["loan"])})
# out_c: place=loans.desk days=loans.days,loans.loan

with open("out_d.csv", "w", newline="") as target:
    plain = csv.writer(target)
    plain.writerow(["who", "years"])
    plain.writerows(members[["name", "age"]].itertuples(index=False))
# out_d: who=members.name years=members.age

loans.sort_values("book", key=lambda book: book.map(price)).head(5)[["loan"]].to_csv("out_f.csv", index=False)
# out_f: loan=loans.loan

loans.melt(id_vars="loan", value_vars=["days", "book"]).to_csv("long.csv", index=False)
pd.read_csv("long.csv").pivot(index="loan", columns="variable", values="value").to_csv("out_e.csv")
os.remove("long.csv")
# out_e: loan=loans.loan days=loans.days book=loans.book
