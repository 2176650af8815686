# %%
# %%node setup
import csv
import logging
import sys
from collections import Counter
from decimal import Decimal, InvalidOperation
from pathlib import Path

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(levelname)s %(message)s", force=True)
log = logging.getLogger("orders")

# %%
# %%node export
Path("orders.csv").write_text("shop,amount\nnorth,10.10\nsouth,n/a\nnorth,4.45\nsouth,700\n")
log.info("exported")

# %%
# %%node slow
orders, rejected = [], []
with open("orders.csv", newline="") as file:
    for row in csv.DictReader(file):
        try:
            orders.append((row["shop"], Decimal(row["amount"])))
        except InvalidOperation:
            log.warning("no amount in %s", row)
            rejected.append(row)
orders = slow("work", sorted(orders))
log.info("read %d orders", len(orders))

# %%
# %%node report
totals = Counter()
for shop, amount in orders:
    log.debug("adding %s", amount)
    totals[shop] += amount
log.info("%d shops", len(totals))
result = {shop: str(total) for shop, total in totals.items()}, rejected, file.closed
