# %%
# %%node setup
import duckdb
import polars as pl

# %%
# %%node export
number = pl.int_range(5000, eager=True)
pl.DataFrame({"zone": number % 7, "km": number * 37 % 101 / 4}).write_parquet("trips.parquet")

# %%
# %%node plan
long_trips = pl.scan_parquet("trips.parquet").filter(pl.col("km") > 5)

# %%
# %%node slow
zones = long_trips.group_by("zone").agg(pl.len().alias("trips"), pl.col("km").sum()).sort("zone").collect()
zones

# %%
# %%node compare
shares = duckdb.sql("""
    select zone, zones.km / sum(every.km) as share
    from zones join 'trips.parquet' as every using (zone)
    group by zone, zones.km order by share desc, zone
""").pl()

# %%
# %%node report
result = shares.head(3).rows(), zones["trips"].sum()
print(shares.head(3))
