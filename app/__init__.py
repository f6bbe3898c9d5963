"""rankhouse: Ascend NPU profiles in a DuckDB warehouse."""
