"""The pipeline. Start at `ingest`, which reads from top to bottom."""
