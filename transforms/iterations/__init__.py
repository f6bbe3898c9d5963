"""Find the steps of a capture that marks none.

The functions here take the rows of `_unmarked_work` of one capture, by start. *Cuts* are the rows
with which the steps begin, and then the row after the last step.
"""
