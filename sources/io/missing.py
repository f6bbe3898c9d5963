"""How files say that a value is missing. Every reader turns these into NULL."""

MISSING_TEXT = ("", "N/A", "n/a", "#N/A")
# An op may be named `None` or `NaN`, so these count only where a number belongs.
MISSING_NUMBER = (*MISSING_TEXT, "NA", "NaN", "nan", "NULL", "null", "None")
