"""Many assets, each with its own folder and model, on Dask."""
