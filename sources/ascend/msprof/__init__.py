"""msprof's `PROF_*` folders."""
