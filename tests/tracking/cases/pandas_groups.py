import numpy as np
import pandas as pd

loans = pd.read_csv("loans.csv", parse_dates=["taken"])
members = pd.read_csv("members.csv")
by_member = loans.groupby("member")

a = loans[["loan"]].assign(
    mean=by_member["fee"].transform("mean"),
    centred=by_member["days"].transform(lambda s: s - s.mean()),
    running=by_member["days"].cumsum(),
    before=by_member["fee"].shift(),
    number=by_member.cumcount(),
    smooth=by_member["days"].rolling(2, min_periods=1).mean().reset_index(level=0, drop=True),
    decayed=loans["fee"].ewm(span=3).mean(),
    gap=by_member["taken"].diff().dt.days,
)
a.to_csv("out_a.csv", index=False)
# out_a: loan=loans.loan mean=loans.fee centred=loans.days running=loans.days before=loans.fee smooth=loans.days
# out_a: decayed=loans.fee gap=loans.taken

b = loans.groupby(["desk", loans["taken"].dt.month.rename("month")]).agg({"days": ["sum", "max"], "fee": "mean"})
b.columns = ["_".join(parts) for parts in b.columns]
b.reset_index().to_csv("out_b.csv", index=False)
# out_b: desk=loans.desk month=loans.taken days_sum=loans.days days_max=loans.days fee_mean=loans.fee

c = loans.groupby("desk", as_index=False).agg(
    n=("loan", "size"), spread=("days", lambda s: s.max() - s.min()), top=pd.NamedAgg("fee", "max")
)
c.to_csv("out_c.csv", index=False)
# out_c: desk=loans.desk spread=loans.days top=loans.fee


def figures(group):
    weighted = np.average(group["days"], weights=group["book"])
    return pd.Series({"weighted": weighted, "per_day": group["fee"].sum() / group["days"].sum(), "n": len(group)})


loans.groupby("desk")[["days", "fee", "book"]].apply(figures).to_csv("out_d.csv")
# out_d: desk=loans.desk weighted=loans.days,loans.book per_day=loans.fee,loans.days

e = loans.set_index("taken").resample("W").agg({"days": "sum", "fee": "mean"})
e["month"] = e.index.month
e["trend"] = e["days"].rolling("14D").sum()
e.to_csv("out_e.csv")
# out_e: taken=loans.taken days=loans.days fee=loans.fee month=loans.taken trend=loans.days

loans.groupby([pd.Grouper(key="taken", freq="MS"), "desk"]).size().reset_index(name="n").to_csv(
    "out_f.csv", index=False
)
# out_f: taken=loans.taken desk=loans.desk

loans.loc[by_member["days"].idxmax(), ["member", "book"]].to_csv("out_g.csv", index=False)
# out_g: member=loans.member book=loans.book

members["town"].value_counts().rename_axis("place").reset_index(name="n").to_csv("out_h.csv", index=False)
# out_h: place=members.town

wide = loans.pivot_table(index="member", columns="desk", values=["days", "fee"], aggfunc="sum", fill_value=0)
wide.columns = [f"{value}_{desk}" for value, desk in wide.columns]
wide[["days_east", "fee_north"]].to_csv("out_i.csv")
# out_i: member=loans.member days_east=loans.days fee_north=loans.fee

grid = loans.groupby(["member", "desk"])["days"].sum().unstack(fill_value=0)
grid.reset_index().melt(id_vars="member", value_name="total").to_csv("out_j.csv", index=False)
# out_j: member=loans.member desk=loans.desk total=loans.days
grid.div(grid.sum(axis=1), axis=0).stack().rename("part").to_csv("out_k.csv")
# out_k: member=loans.member desk=loans.desk part=loans.days

parts = [part.nlargest(2, "days").assign(at=desk) for desk, part in loans.groupby("desk")]
pd.concat(parts)[["loan", "at"]].to_csv("out_l.csv", index=False)
# out_l: loan=loans.loan at=loans.desk

ratio = loans.groupby("book")[["fee", "days"]].apply(lambda g: (g["fee"] * 2).sum())
ratio.reset_index(name="doubled").to_csv("out_m.csv", index=False)
# out_m: book=loans.book doubled=loans.fee

loans.groupby("desk")["days"].agg(["min", "max"]).join(loans.groupby("desk").fee.sum()).to_parquet("out_n.parquet")
# out_n: desk=loans.desk min=loans.days max=loans.days fee=loans.fee

pd.crosstab(loans["member"], loans["desk"])[["east"]].to_csv("out_o.csv")
# out_o: member=loans.member

loans.set_index("taken").groupby("desk")["fee"].resample("MS").sum().reset_index().to_csv("out_p.csv", index=False)
# out_p: desk=loans.desk taken=loans.taken fee=loans.fee

latest = loans.sort_values("taken").groupby("member", as_index=False)[["book", "days"]].last()
latest.to_csv("out_q.csv", index=False)
# out_q: member=loans.member book=loans.book days=loans.days
