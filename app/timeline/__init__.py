"""The events of a run on one clock, for Perfetto and for the report.

Its queries read the run that `lookup.choose_run` has chosen.
"""
