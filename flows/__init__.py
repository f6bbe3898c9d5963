"""The pipeline, and the Prefect flow and schedule that drive it."""
