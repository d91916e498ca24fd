"""Lets the user drag a box with the mouse."""

from __future__ import annotations

import os
import sys

import cv2

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box

TITLE = "Drag a box around the target, then press Enter"
MAX_WINDOW_SIZE_PX = (1280, 720)


def require_display() -> None:
    """Without a display, OpenCV's toolkit aborts the process instead of raising."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise ValueError("no box was given, and there is no display to select one on")


def select_box(frame: Image) -> Box:
    """Rounded to 0.1 pixels, so that the `--box` that `label` prints is the same box, and resumes its journal."""
    require_display()
    scale = min(1.0, MAX_WINDOW_SIZE_PX[0] / frame.shape[1], MAX_WINDOW_SIZE_PX[1] / frame.shape[0])
    try:
        x, y, width, height = cv2.selectROI(TITLE, cv2.resize(frame, None, fx=scale, fy=scale), showCrosshair=False)
        cv2.destroyWindow(TITLE)
    except cv2.error:
        raise ValueError(
            "no box was given, and this OpenCV has no windows: install opencv-python in place of opencv-python-headless"
        ) from None
    if not width or not height:
        raise ValueError("no box was selected")
    return round(x / scale, 1), round(y / scale, 1), round(width / scale, 1), round(height / scale, 1)
