"""Readers of the text formats: CSV, JSON and the MindSpore data-pipeline files."""
