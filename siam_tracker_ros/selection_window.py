"""The window of `pick_target`, in which the user clicks a point or drags a box."""

from __future__ import annotations

import math

import cv2

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box, Point
from siam_tracker_core.io.box_selection import MAX_WINDOW_SIZE_PX, require_display

_TITLE = "Click the target, or drag a box and press Enter"
_MAX_CLICK_DISTANCE_PX = 4
_CONFIRM_KEYS, _CANCEL_KEYS = (ord("\n"), ord("\r"), ord(" ")), (27, ord("c"))
_COLOR = (0, 220, 255)


class SelectionWindow:
    def __init__(self) -> None:
        require_display()
        try:
            cv2.namedWindow(_TITLE, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
        except cv2.error:
            raise ValueError("this OpenCV has no GUI: use the system's, or opencv-python") from None
        cv2.setMouseCallback(_TITLE, self._on_mouse)
        self._corners: list[Point] = []  # in the window's pixels
        self._is_dragging = False
        self.status = ""

    @property
    def has_selection(self) -> bool:
        return bool(self._corners)

    def show(self, image: Image) -> Box | None:
        """Handles the pending events. Returns a finished selection in the image's pixels; a click has the size 0."""
        scale = min(1.0, *(limit / side for limit, side in zip(MAX_WINDOW_SIZE_PX, image.shape[1::-1], strict=True)))
        view = cv2.resize(image, None, fx=scale, fy=scale)
        if self._corners:
            cv2.rectangle(view, *self._corners, _COLOR, 2)  # type: ignore[call-overload]
        cv2.putText(view, self.status, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _COLOR, 1, cv2.LINE_AA)
        cv2.imshow(_TITLE, view)
        key = cv2.waitKey(1) & 0xFF
        if key in _CANCEL_KEYS or _is_closed():
            raise ValueError("no target was selected")
        if not self._corners or self._is_dragging:
            return None
        (x0, y0), (x1, y1) = self._corners
        if math.dist(*self._corners) <= _MAX_CLICK_DISTANCE_PX:
            selection = (x0 + 0.5) / scale, (y0 + 0.5) / scale, 0.0, 0.0
        elif key in _CONFIRM_KEYS:
            selection = min(x0, x1) / scale, min(y0, y1) / scale, abs(x1 - x0) / scale, abs(y1 - y0) / scale
        else:
            return None
        self._corners = []
        return selection

    def _on_mouse(self, event: int, x: int, y: int, *_: object) -> None:
        if event == cv2.EVENT_LBUTTONDOWN:
            self._corners, self._is_dragging = [(x, y), (x, y)], True
        elif self._is_dragging:
            self._corners[1], self._is_dragging = (x, y), event != cv2.EVENT_LBUTTONUP


def _is_closed() -> bool:
    try:
        return cv2.getWindowProperty(_TITLE, cv2.WND_PROP_AUTOSIZE) < 0
    except cv2.error:  # Qt raises where GTK returns -1
        return True
