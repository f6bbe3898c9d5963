"""Read a SQLite file into Arrow without touching it."""
