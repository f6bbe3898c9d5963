"""Judge each run of a job against the earlier runs that are like it."""
