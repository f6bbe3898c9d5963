"""The unified database, which both the frameworks and msprof write."""
