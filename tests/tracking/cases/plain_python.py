import csv

import pandas as pd

loans = pd.read_csv("loans.csv")
members = pd.read_csv("members.csv")
print(members["age"].mean(), members["town"].tolist(), file=open("log.txt", "w"))  # noqa: SIM115
LIMIT = pd.Timestamp("2031-03-01")

a = loans[["loan"]].copy()
a["doubled"] = [days * 2 for days in loans["days"].tolist()]
a["left"] = (LIMIT - pd.to_datetime(loans["taken"])).dt.days
a.to_csv("out_a.csv", index=False)
# out_a: loan=loans.loan doubled=loans.days left=loans.taken

rows = []
for row in members.itertuples():
    if row.age > 20:
        rows.append({"who": row.name, "owed": row.fee * 2})
pd.DataFrame(rows).to_csv("out_b.csv", index=False)
# out_b: who=members.name owed=members.fee

with open("books.csv") as file:
    prices = {int(row["book"]): float(row["price"]) for row in csv.DictReader(file)}
loans.assign(price=loans["book"].map(prices))[["price"]].to_csv("out_c.csv", index=False)
# out_c: price=books.price


def running(values):
    total, found = 0, []
    for value in values:
        total = total / 2 + value
        found.append(total)
    return found


loans.assign(level=running(members["age"]) * 4)[["loan", "level"]].to_csv("out_d.csv", index=False)
# out_d: loan=loans.loan level=members.age

for label, row in loans.iterrows():
    loans.loc[label, "weeks"] = row["days"] / 7
loans[["weeks"]].to_csv("out_e.csv", index=False)
# out_e: weeks=loans.days
