"""The CSV files that both the frameworks and msprof write."""
