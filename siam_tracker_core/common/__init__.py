"""Types, geometry, settings and file helpers that every layer uses."""
