"""Where fits run: in series, on threads, in processes or on Dask."""
