"""xarray: a dataset reads its files later, and natively."""

from typing import Any

from nbgraph.library import Library
from nbgraph.values.plans import reduce_lazy
from nbgraph.values.walk import Walk

library = Library("xarray")
library.reads("open_dataset open_dataarray open_mfdataset open_zarr load_dataset load_dataarray")
library.reads("open_datatree", optional=True)
library.writes("Dataset.to_netcdf DataArray.to_netcdf Dataset.to_zarr")
library.reduces("FileManager")(reduce_lazy)


@library.reduces("Dataset", "DataArray", "Variable")
def reduce_labelled(labelled: Any, walk: Walk) -> Any:
    labelled.attrs, labelled.encoding  # noqa: B018  (each is made on first use, which would look like a change)
    return walk.standard(labelled)
