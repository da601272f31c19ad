import polars as pl
import polars.selectors as cs

loans = pl.read_csv("loans.csv", try_parse_dates=True)
members = pl.scan_csv("members.csv")
books = pl.read_csv("books.csv")

loans.select(
    "loan",
    (cs.by_name("days", "fee") * 2).name.suffix("_2"),
    pl.sum_horizontal("days", "fee").alias("sum"),
    pl.when(pl.col("desk") == "east").then("fee").otherwise(pl.col("days")).alias("pick"),
    pl.when(pl.col("days") > 9).then(pl.lit("long")).otherwise(pl.lit("short")).alias("kind"),
    pl.col("fee").rank().over("desk").alias("place"),
    pl.col("days").map_elements(lambda days: days + 1, return_dtype=pl.Int64).alias("next"),
    pl.format("{}/{}", "desk", pl.col("taken").dt.month()).alias("code"),
    share=pl.col("days") / books["price"].sum(),
    cost=pl.col("book").replace_strict(dict(zip(books["book"], books["price"], strict=True)), default=0),
).write_csv("out_a.csv")
# out_a: loan=loans.loan days_2=loans.days fee_2=loans.fee sum=loans.days,loans.fee pick=loans.fee,loans.days
# out_a: kind=loans.days place=loans.fee next=loans.days code=loans.desk,loans.taken share=loans.days,books.price
# out_a: cost=loans.book,books.price

(
    loans.lazy()
    .join(members, on="member")
    .filter(pl.col("book").is_in(books.filter(pl.col("price") > 5)["book"].implode()))
    .group_by("town", month=pl.col("taken").dt.month())
    .agg(
        pl.col("fee", "fee_right").sum(),
        pl.len(),
        long=pl.col("days").filter(pl.col("desk") != "east").max(),
        last=pl.col("name").sort_by("loan").last(),
    )
    .sink_csv("out_b.csv")
)
# out_b: town=members.town month=loans.taken fee=loans.fee fee_right=members.fee long=loans.days last=members.name

wide = loans.pivot("desk", index="member", values="days", aggregate_function="sum")
wide.select("member", "east").write_csv("out_c.csv")
# out_c: member=loans.member east=loans.days
loans.unpivot(["days", "fee"], index="loan").write_parquet("out_d.parquet")
# out_d: loan=loans.loan value=loans.days,loans.fee

both = pl.concat([loans.select("member", "fee"), members.select("member", "fee").collect()])
both.unique().with_row_index("n").write_csv("out_e.csv")
# out_e: member=loans.member,members.member fee=loans.fee,members.fee

weekly = loans.sort("taken").group_by_dynamic("taken", every="1w").agg(pl.col("days").mean())
weekly.write_csv("out_f.csv")
# out_f: taken=loans.taken days=loans.days

tagged = books.with_columns(pl.col("tags").str.split("|"), half=books["price"] / 2).explode("tags").drop("price")
tagged.rename({"tags": "tag"}).write_csv("out_g.csv")
# out_g: book=books.book tag=books.tags half=books.price

pl.sql("SELECT desk, avg(fee) AS mean FROM loans WHERE days > 4 GROUP BY desk").collect().write_csv("out_h.csv")
# out_h: desk=loans.desk mean=loans.fee

frame = members.collect().to_pandas()
frame["decade"] = frame["age"] // 10
pl.from_pandas(frame).group_by("decade").agg(cs.float().mean()).write_csv("out_i.csv")
# out_i: decade=members.age fee=members.fee

names = members.with_columns(pl.col("name").str.split_exact(" ", 1).struct.rename_fields(["a", "b"])).unnest("name")
names.select(pl.exclude("member", "town", "fee")).fill_null(0).collect().write_csv("out_j.csv")
# out_j: a=members.name b=members.name age=members.age

pl.DataFrame({"top": [loans["days"].max()], "mean": [books.select(pl.mean("price")).item()]}).write_csv("out_k.csv")
# out_k: top=loans.days mean=books.price

loans.select(pl.struct("days", "book").map_elements(lambda r: r["days"] * r["book"], pl.Int64)).write_csv("out_l.csv")
# out_l: days=loans.days,loans.book
