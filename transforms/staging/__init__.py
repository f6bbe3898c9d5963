"""Private tables and helpers. This is the only SQL for tables that knows a vendor's names."""
