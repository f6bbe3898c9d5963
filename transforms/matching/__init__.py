"""Tell which communication ops of different ranks are one, and how far apart their clocks are.

Names cannot tell: each rank counts its own ops, from the start of its own capture. But the members
of a group run its collectives in one order, and the members of an op end together. The functions
here take rows of `_ops_to_match`, of one group, sorted by rank and start.
"""
