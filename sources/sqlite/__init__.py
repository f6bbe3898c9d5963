"""Readers of the SQLite formats."""
