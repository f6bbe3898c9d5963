"""Read SQLite, CSV, JSON, Chrome traces and archives. Nothing here knows a vendor."""
