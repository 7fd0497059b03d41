"""The classifier on Dask arrays and data frames. Needs `pip install "halfspaces[dask]"`."""

try:
    from halfspaces.dask._classifier import DaskHalfspaceClassifier
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] not in ("dask", "pandas"):
        raise
    raise ImportError('halfspaces.dask needs Dask: pip install "halfspaces[dask]"') from error

__all__ = ["DaskHalfspaceClassifier"]
