"""Reads frame sources and box files, and writes tracking results."""
