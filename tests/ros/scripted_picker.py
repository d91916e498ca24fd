"""Runs `pick_target` with a fake of OpenCV's GUI. Its first argument lists the user's actions, one for each refresh."""

import ast
import os
import sys

import cv2

from siam_tracker_ros.pick_target import main

actions, callbacks = iter(ast.literal_eval(sys.argv.pop(1))), []


def wait_key(_):
    """An action is a key's code, or a mouse event's name with its position."""
    action = next(actions, -1)
    if isinstance(action, int):
        return action
    callbacks[0](getattr(cv2, f"EVENT_{action[0]}"), *action[1:], 0, None)
    return -1


os.environ["DISPLAY"] = "fake"
cv2.namedWindow = cv2.imshow = lambda *_: None
cv2.setMouseCallback = lambda _, callback: callbacks.append(callback)
cv2.getWindowProperty = lambda *_: 1.0
cv2.waitKey = wait_key
main()
