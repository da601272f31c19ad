from functools import reduce
from pathlib import Path

import pandas as pd
from pandas import read_csv

tables = {path.stem: read_csv(path) for path in Path().glob("*.csv")}
loans, members, books = tables["loans"], tables["members"], tables["books"]

a = reduce(pd.merge, [loans.drop(columns="fee"), members, books])
a[["loan", "member", "town", "price"]].to_csv("out_a.csv", index=False)
# out_a: loan=loans.loan member=loans.member town=members.town price=books.price

b = members.merge(loans[loans.days > 20], on="member", how="outer", suffixes=("", "_loan"), indicator=True)
b[["member", "fee", "fee_loan"]].to_csv("out_b.csv", index=False)
# out_b: member=members.member,loans.member fee=members.fee fee_loan=loans.fee

c = loans.join(members.set_index("member"), on="member", rsuffix="_m")
c.filter(["fee", "fee_m", "age"]).to_csv("out_c.csv", index=False)
# out_c: fee=loans.fee fee_m=members.fee age=members.age

d = pd.merge_asof(loans.sort_values("days"), members.sort_values("age"), left_on="days", right_on="age")
d[["loan", "name", "fee_y"]].to_csv("out_d.csv", index=False)
# out_d: loan=loans.loan name=members.name fee_y=members.fee

e = pd.concat(pd.read_csv(name, usecols=["member", "fee"]) for name in ("loans.csv", "members.csv"))
e.to_csv("out_e.csv", index=False)
# out_e: member=loans.member,members.member fee=loans.fee,members.fee

for number, chunk in enumerate(pd.read_csv("loans.csv", chunksize=10)):
    chunk.assign(weeks=chunk["days"] / 7)[["weeks"]].to_csv("out_f.csv", mode="a", header=not number, index=False)
# out_f: weeks=loans.days

young = set(members.loc[members["age"] < 40, "member"])
loans[loans["member"].isin(young)][["loan"]].to_csv("out_g.csv", index=False)
# out_g: loan=loans.loan

h = members.set_index("member")[["fee", "town"]]
h.update(loans.groupby("member")[["fee"]].max().iloc[:3])
h["both"] = h["fee"].combine_first(members.set_index("member")["age"])
h.drop(columns="both").to_csv("out_h.csv")
# out_h: member=members.member fee=members.fee,loans.fee town=members.town

i = loans.drop_duplicates("member").dropna(subset=["fee"]).iloc[:, [0, 4]].reset_index(drop=True)
i.at[0, "days"] = members["age"].iloc[0]
with open("out_i.csv", "w", newline="") as file:
    i.to_csv(file, index=False)
# out_i: loan=loans.loan days=loans.days,members.age

j = pd.concat([members.groupby("town")["age"].mean(), members.groupby("town")["fee"].sum()], axis=1, keys=["x", "y"])
j.to_csv("out_j.csv")
# out_j: town=members.town x=members.age y=members.fee

members[["age", "fee"]].describe().to_csv("out_k.csv", index=False)
# out_k: age=members.age fee=members.fee

m = loans.copy()
m.index = pd.to_datetime(m["taken"])
m = m[["days"]].asfreq("D", method="ffill").interpolate()
m.to_csv("out_m.csv", index_label="day")
# out_m: day=loans.taken days=loans.days
