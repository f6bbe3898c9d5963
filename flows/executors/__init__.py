"""Where the pipeline's work is done: in local processes or on Dask. Start at `protocol`."""
