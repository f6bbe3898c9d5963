"""Parquet layout, manifests, lock, catalog and clean-up."""
