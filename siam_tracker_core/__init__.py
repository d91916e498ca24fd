"""Follow an object through a camera stream, given one box. Needs neither torch nor ROS."""

from importlib.util import find_spec

if find_spec("cv2") is None:
    raise ImportError('siam-tracker needs OpenCV: use the system\'s, or run pip install ".[opencv]" in its directory')

from siam_tracker_core.common.result import Result, State
from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_core.inference.model import Model
from siam_tracker_core.tracking.tracker import MultiTracker, Tracker

__all__ = ["Model", "MultiTracker", "Result", "State", "Tracker", "TrackingSettings"]
