"""MindSpore's data-pipeline files."""
