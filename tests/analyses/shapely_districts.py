# %%
# %%node setup
import geopandas
from shapely import Point

# %%
# %%node export
towns = geopandas.GeoDataFrame({"people": [10, 30]}, geometry=[Point(0, 0), Point(3, 0)], crs=3857)
towns.to_file("towns.shp")

# %%
# %%node load
loaded = geopandas.read_file("towns.shp")

# %%
# %%node slow
covered = slow("work", loaded.buffer(loaded.people / 10).union_all())

# %%
# %%node report
result = round(covered.area, 2), covered.contains(Point(5, 0))
