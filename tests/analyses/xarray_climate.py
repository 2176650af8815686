# %%
# %%node setup
import numpy as np
import pandas as pd
import xarray as xr

# %%
# %%node export
months = pd.date_range("2000-01-01", periods=48, freq="MS")
noise = np.random.default_rng(8).normal(0, 1, (48, 5))
field = 10 * np.sin(np.arange(48) * np.pi / 6)[:, None] + noise
coords = {"time": months, "lat": np.linspace(-60, 60, 5)}
xr.Dataset({"heat": (("time", "lat"), field)}, coords).to_netcdf("heat.nc", engine="scipy")

# %%
# %%node load
climate = xr.load_dataset("heat.nc", engine="scipy")

# %%
# %%node calibrate
climate["heat"].loc[{"lat": 0}] *= 1.5
climate.heat.attrs["units"] = "K"

# %%
# %%node slow
by_month = climate.heat.groupby("time.month")
climate["anomaly"] = slow("work", by_month - by_month.mean())

# %%
# %%node report
weights = np.cos(np.deg2rad(climate.lat))
yearly = climate.anomaly.weighted(weights).mean("lat").resample(time="YS").max()
result = yearly.round(6).values.tolist(), climate.heat.attrs, list(climate)
yearly.round(3)
