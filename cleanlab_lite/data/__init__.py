"""Folders and manifests in, one row per sample out. Imports no torch."""
