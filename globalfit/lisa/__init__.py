"""Galactic binaries in LISA data."""
