"""Give the stored verdict on a run, check it against a pinned baseline, and explain it."""
