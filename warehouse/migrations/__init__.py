"""Read the records of earlier formats as those of the current one.

A migration changes no file. A writer stores its results in an ordinary publish, so a crash leaves
the old state or the new, and a read-only warehouse still opens.
"""
