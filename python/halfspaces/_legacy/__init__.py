"""The earlier fit, which streams and Dask still use."""
