# %%
# %%node setup
import pint

units = pint.UnitRegistry()

# %%
# %%node define
units.define("tank = 50 * liter")

# %%
# %%node trip
litres = (3 * units.tank).to("liter").magnitude

# %%
# %%node slow
reach = slow("work", litres / 6.5 * 100)

# %%
# %%node report
result = round((reach * units.km).to("mile").magnitude, 2), round((1 * units.tank).to("gallon").magnitude, 2)
