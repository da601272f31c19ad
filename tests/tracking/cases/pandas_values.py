import numpy as np
import pandas as pd

loans = pd.read_csv("loans.csv", parse_dates=["taken"])
members = pd.read_csv("members.csv")
books = pd.read_csv("books.csv", index_col="book")

a = loans[["loan"]].copy()
a["rate"] = loans.fee.fillna(loans["fee"].median()) / loans.days
a["z"] = (loans["days"] - loans["days"].mean()) / loans["days"].std()
a["log"] = np.log1p(loans["days"]) + np.maximum(loans["fee"], 2)
a["due"] = (loans["taken"] + pd.to_timedelta(loans["days"], unit="D")).dt.strftime("%m-%d")
a["band"] = pd.cut(loans["days"], [0, 7, 14, 99], labels=["s", "m", "l"])
a["kind"] = np.select([loans["days"] > 20, loans["fee"] > 5], ["long", "dear"], default="plain")
a["late"] = loans["fee"].where(loans["desk"] == "north", loans["days"])
a["price"] = loans["book"].map(books["price"])
a["town"] = loans["member"].map(dict(zip(members["member"], members["town"], strict=True)))
ages = members.set_index("member")["age"].to_dict()
a["age"] = loans["member"].map(ages)
a["raw"] = np.round(loans["days"].to_numpy() * loans["fee"].values, 1)
q1, q3 = loans["fee"].quantile([0.25, 0.75])
a["clipped"] = loans["days"].clip(upper=q3 + 1.5 * (q3 - q1))
total = float(members["fee"].sum())
a["share"] = loans["days"] / round(total, 2)
a["flag"] = "no"
a.loc[loans["days"] > 10, "flag"] = "yes"
a["week"] = loans["taken"].dt.isocalendar().week
a["rank"] = loans["fee"].rank()
a["upper"] = loans["desk"].apply(lambda desk: desk.upper())
a["listed"] = [1] * len(a)
a.insert(1, "best", loans[["days", "fee"]].max(axis=1))
a.to_csv("out_a.csv", index=False)
# out_a: loan=loans.loan rate=loans.fee,loans.days z=loans.days log=loans.days,loans.fee due=loans.taken,loans.days
# out_a: band=loans.days kind=loans.days,loans.fee late=loans.fee,loans.days price=books.price town=members.town
# out_a: age=members.age raw=loans.days,loans.fee clipped=loans.days,loans.fee share=loans.days,members.fee
# out_a: flag=loans.days week=loans.taken rank=loans.fee upper=loans.desk best=loans.days,loans.fee

b = members.copy()
b[["first", "last"]] = b["name"].str.split(" ", n=1, expand=True)
b["mail"] = b["first"].str.lower().str.cat(b["town"], sep="@")
b.eval("score = age * fee", inplace=True)
floor = loans["days"].mean()
b = b.query("age > @floor + 8 and `town` != 'none'")
b.rename(columns=str.upper, inplace=True)
b.drop(columns=["NAME", "AGE", "FEE", "TOWN"], inplace=True)
b.sort_values("SCORE", inplace=True)
b.columns = ["id", "first", "last", "mail", "score"]
b.to_csv("out_b.csv", index=False)
# out_b: id=members.member first=members.name last=members.name mail=members.name,members.town
# out_b: score=members.age,members.fee


def describe(row):
    if row.desk == "east":
        return row["days"] * 2
    return row["days"] + books.loc[row["book"], "price"]


c = loans.assign(
    cost=lambda d: d.apply(describe, axis=1),
    label=lambda d: d.apply(lambda r: f"{r['desk']}-{r['loan']}", axis=1),
    pick=lambda d: np.where(d.days > 9, d.fee, 0) * 2,
    aged=lambda d: d.apply(lambda r: r["days"] + ages.get(r["member"], 0), axis=1),
).loc[lambda d: d["member"] > 1, ["cost", "label", "pick", "aged"]]
c[["x", "y"]] = loans.apply(lambda r: pd.Series({"x": r["days"] + 1, "y": r["fee"] * 2}), axis=1)
c.to_csv("out_c.csv", index=False)
# out_c: cost=loans.days,books.price,loans.book? label=loans.desk,loans.loan pick=loans.fee x=loans.days y=loans.fee
# out_c: aged=loans.days,members.age,loans.member?

d = loans[["days", "fee"]]
d = ((d - d.min()) / (d.max() - d.min())).fillna(d.mean()).add_suffix("_scaled")
d = pd.concat([d, pd.get_dummies(loans[["desk"]], dtype=int)[["desk_east"]]], axis=1)
d.to_csv("out_d.csv", index=False)
# out_d: days_scaled=loans.days fee_scaled=loans.fee desk_east=loans.desk

summary = {"longest": int(loans["days"].max()), "mean_age": round(members["age"].mean(), 1), "rows": len(loans)}
pd.DataFrame([summary]).to_csv("out_e.csv", index=False)
# out_e: longest=loans.days mean_age=members.age

pd.DataFrame({"who": members["name"], "twice": members["age"] * 2, "one": 1}).to_csv("out_f.csv", index=False)
# out_f: who=members.name twice=members.age

g = pd.read_csv("books.csv", header=0, names=["id", "labels", "cost"])
g = g.assign(labels=g["labels"].str.split("|")).explode("labels")
for column in ["cost"]:
    g[column] = g[column].astype(float).round(1)
g.loc[g["labels"] == "a", "cost"] *= 2
g.to_csv("out_g.csv", index=False)
# out_g: id=books.book labels=books.tags cost=books.price
