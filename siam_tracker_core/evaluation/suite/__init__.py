"""Scores trackers on several sets of clips and on variants of them, with standard errors, and tunes settings."""
