# %%
# %%node setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

sns.set_theme(style="whitegrid", rc={"figure.figsize": (3, 2), "figure.dpi": 50})

# %%
# %%node load
rng = np.random.default_rng(4)
bills = pd.DataFrame({"day": rng.choice(["Fri", "Sat", "Sun"], 120), "bill": rng.gamma(6, 3, 120).round(2)})
bills["tip"] = (bills.bill * rng.normal(0.16, 0.04, 120)).round(2)
bills["day"] = pd.Categorical(bills.day, ["Sun", "Sat", "Fri"])

# %%
# %%node clean
bills = bills[bills.bill < 35]
bills["share"] = bills.tip / bills.bill
bills.describe().round(3)

# %%
# %%node slow
ax = sns.barplot(bills, x="day", y="share", seed=0, n_boot=200)
heights = [round(float(bar.get_height()), 6) for bar in ax.patches]

# %%
# %%node facets
grid = sns.relplot(bills, x="bill", y="tip", col="day", height=1.5)
grid.set_titles("{col_name}")
plt.show()

# %%
# %%node report
ax.set_title("Tips by day")
result = heights, ax.get_title(), [each.get_title() for each in grid.axes.flat], plt.rcParams["axes.grid"]
ax.figure
