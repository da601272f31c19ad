import numpy as np
import pandas as pd
import polars as pl

loans = pd.read_csv("loans.csv")
members = pd.read_csv("members.csv")
long = loans.melt(id_vars=["loan", "desk"], value_vars=["days", "book"])

long.pivot(index="loan", columns="variable", values="value").to_csv("out_a.csv")
# out_a: loan=loans.loan days=loans.days book=loans.book

loans.set_index("loan")[["days", "book"]].stack().mul(2).unstack().to_csv("out_b.csv", index=False)
# out_b: days=loans.days book=loans.book

sums = long.groupby("variable")["value"].sum()
c = pd.DataFrame({"mask": long.loc[long["variable"] == "days", "value"].to_numpy()})
c["query"] = long.query("variable != 'days'")["value"].to_numpy()
c["not"] = long["value"][~long["variable"].isin(["days"]) & (long["value"] > 0)].to_numpy()
c["total"] = sums["book"]
c["level"] = long.set_index(["loan", "variable"]).xs("days", level="variable")["value"].to_numpy()
c["where"] = np.where(long["variable"] == "book", long["value"], 0).sum()
c.to_csv("out_c.csv", index=False)
# out_c: mask=loans.days query=loans.book not=loans.book total=loans.book level=loans.days where=loans.book

d = long.assign(variable=long["variable"].str.split("a").str[0].str.upper())
d["share"] = d["value"] / d.groupby("loan")["value"].transform("sum")
d = d.fillna(0).pivot_table(index="desk", columns="variable", values=["value", "share"], aggfunc="sum")
d.columns = ["_".join(name) for name in d.columns]
d.to_csv("out_d.csv", index=False)
# out_d: value_D=loans.days value_BOOK=loans.book share_D=loans.days,loans.book share_BOOK=loans.days,loans.book

both = pd.concat([loans[["fee"]].assign(kind="loan"), members[["fee"]].assign(kind="member")])
both.groupby("kind")["fee"].sum().to_frame().T.to_csv("out_e.csv", index=False)
# out_e: loan=loans.fee member=members.fee

table = loans.pivot_table("days", index="loan", columns=["desk", "book"])
table["north"].T.reset_index()[["book"]].to_csv("out_f.csv", index=False)
# out_f: book=loans.book

spans = pl.read_csv("loans.csv").unpivot(["days", "book"], index="loan")
spans.with_columns(pl.col("variable").str.to_uppercase()).pivot("variable", index="loan").write_csv("out_g.csv")
# out_g: loan=loans.loan DAYS=loans.days BOOK=loans.book

spans.lazy().filter(pl.col("variable") == "days").select("value").sink_csv("out_h.csv")
# out_h: value=loans.days

spans.filter((pl.col("variable") == "book") & (pl.col("value") > 0)).select("value").write_csv("out_i.csv")
# out_i: value=loans.book

spans.lazy().filter((pl.col("variable") == "book") & (pl.col("value") > 0)).select("value").sink_csv("out_j.csv")
# out_j: value=?

is_days = pl.col("variable") == "days"
spans.select(a=pl.col("value").filter(is_days).sum(), b=pl.when(is_days).then(0).otherwise("value").sum()).write_csv(
    "out_l.csv"
)
# out_l: a=loans.days b=loans.book

loans[["days", "book"]].sum().reset_index(name="v").pivot(columns="index", values="v").to_csv("out_m.csv", index=False)
# out_m: days=loans.days book=loans.book

own = pd.read_csv("books.csv", skiprows=1, names=["id", "labels", "cost"])
own["numbered"] = pd.read_csv("books.csv", skiprows=1, header=None)[0]
own[["cost", "numbered"]].to_csv("out_k.csv", index=False)
# out_k: cost=books.price numbered=books.book
