"""Manifests: parquet, CSV and JSON tables, alone or in a folder."""
