import cv2
import numpy as np

from siam_tracker_core.io.box_selection import select_box
from siam_tracker_core.io.prompts import Prompt, parse_prompts


def test_a_box_selected_in_a_scaled_window_equals_its_printed_form(monkeypatch):
    monkeypatch.setenv("DISPLAY", "unused")
    monkeypatch.setattr(cv2, "selectROI", lambda *_, **__: (701, 50, 31, 20))
    monkeypatch.setattr(cv2, "destroyWindow", lambda _: None)
    prompt = Prompt(0, 7, select_box(np.zeros((2048, 2448, 3), np.uint8)))  # shown at 720 / 2048 of its size
    assert prompt.box == (1994.0, 142.2, 88.2, 56.9)
    assert parse_prompts([str(prompt)], 0) == [prompt]
