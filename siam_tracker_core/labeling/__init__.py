"""Turns a recording and a few boxes into training clips. `docs/labeling.md` is the manual."""
