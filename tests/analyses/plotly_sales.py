# %%
# %%node setup
import numpy as np
import pandas as pd
import plotly.express as px
import plotly.io as pio

pio.renderers.default = "json"
pio.templates.default = "simple_white"

# %%
# %%node load
days = pd.date_range("2024-01-01", periods=90)
sales = pd.DataFrame(np.random.default_rng(0).poisson(20, (90, 2)), days, ["north", "south"])

# %%
# %%node smooth
weekly = sales.rolling(7).mean().dropna()

# %%
# %%node slow
figure = slow("work", px.line(weekly))

# %%
# %%node style
figure.update_layout(title="Sales")
figure.add_scatter(x=weekly.index, y=weekly.sum(axis=1), name="total")
print([trace.name for trace in figure.data])

# %%
# %%node report
figure.write_json("sales.json")
again = pio.read_json("sales.json")
background = px.bar(x=[1], y=[1]).layout.template.layout.plot_bgcolor
result = again.layout.title.text, len(again.data), round(float(figure.data[-1].y.sum()), 6), background
