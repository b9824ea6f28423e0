"""Arrays in; weights, means and errors out. This stage knows no files, xarray or Dask."""
