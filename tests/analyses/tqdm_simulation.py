# %%
# %%node setup
import random
import statistics
from dataclasses import dataclass

import pandas as pd
from tqdm import tqdm

tqdm.pandas(bar_format="{n}/{total}", mininterval=60)


# %%
# %%node model
@dataclass
class Queue:
    arrivals: float
    service: float = 1.0

    def mean_wait(self, customers):
        waits = [0.0]
        for _ in range(customers):
            change = random.expovariate(self.service) - random.expovariate(self.arrivals)
            waits.append(max(0.0, waits[-1] + change))
        return statistics.fmean(waits)


# %%
# %%node slow
random.seed(5)
runs = []
for rate in (bar := tqdm([0.3, 0.6, 0.9], bar_format="{n}/{total}", mininterval=60)):
    runs.append((Queue(rate), Queue(rate).mean_wait(500)))

# %%
# %%node report
table = pd.DataFrame(runs, columns=["rate", "wait"]).assign(rate=[queue.arrivals for queue, _ in runs])
table["again"] = table.rate.progress_apply(lambda rate: Queue(rate).mean_wait(100))
result = table.round(6).to_dict("list"), bar.n, isinstance(runs[0][0], Queue)
table
