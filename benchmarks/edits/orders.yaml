# polars and SQL: a file read with DuckDB, a frame that grows columns, a Python function over its rows, a sweep of queries.
data: |
  import numpy as np, polars as pl
  rng, n = np.random.default_rng(0), 1_500_000
  pl.DataFrame({
      "customer": rng.integers(0, 200_000, n), "day": rng.integers(0, 365, n), "items": rng.integers(1, 9, n),
      "price": rng.gamma(2, 20, n).round(2), "code": pl.Series(rng.integers(10**6, 10**7, n)).cast(pl.String),
  }).write_csv("orders.csv")
imports: |
  import duckdb
  import numpy as np
  import polars as pl
cells:
  rules: |
    rules = {"tax": 0.2, "windows": [7, 30, 90], "top": 5}
  load: |
    orders = duckdb.sql("select * from read_csv('orders.csv', types = {'code': 'text'}) order by all").pl()
    print(orders.shape)
  derive: |
    def is_valid(code):
        return sum(int(digit) * (place % 2 + 1) for place, digit in enumerate(code)) % 3 == 0
    orders = orders.with_columns(gross=pl.col("price") * (1 + rules["tax"]))
    valid = orders["code"].map_elements(is_valid, return_dtype=pl.Boolean)
    orders = orders.with_columns(valid=valid)
  windows: |
    visits = orders.select("customer", "day", "items")
    busiest = {}
    for days in rules["windows"]:
        busiest[days] = duckdb.sql(f"""
            select max(bought) from (
                select sum(items) over (partition by customer order by day range {days} preceding) as bought from visits
            )""").fetchall()[0][0]
  spread: |
    def spread(table):
        prices, rng = table["price"].to_numpy(), np.random.default_rng(0)
        return float(np.std([np.median(rng.choice(prices, 200_000)) for _ in range(300)]))
    error = spread(orders)
    print(f"median price ± {error:.3f}")
  report: |
    top = orders.filter("valid").group_by("day").agg(pl.col("gross").max()).sort("gross", "day").tail(rules["top"])
    top
check: (busiest, error, top.rows(), orders.columns)
steps:
  - name: first run
  - {name: a print below the query, share: 0.05, replace: {load: [orders.shape, orders.height]}}
  - {name: another tax, share: 0.1, replace: {rules: ['"tax": 0.2', '"tax": 0.25']}}
  - {name: one more window, share: 0.25, replace: {rules: ["30, 90]", "30, 60, 90]"]}}
  - {name: a longer report, share: 0.1, replace: {rules: ['"top": 5', '"top": 10']}}
  - {name: a new column, share: 0.08, insert: {after: derive, id: week, source: 'orders = orders.with_columns(week=pl.col("day") // 7)'}}
  - {name: more digits, share: 0.03, replace: {spread: [":.3f", ":.4f"]}}
  - {name: restart, share: 0.05, restart: true}
  - {name: the folder is renamed, share: 0.1, move: true}
