"""OpenCV's trackers behind our `init` and `update`, for comparison."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.errors import format_error
from siam_tracker_core.common.geometry import Box

# Name: OpenCV's class, and for each of its parameters that takes a model file, the pattern of that file's name.
BASELINES: dict[str, tuple[str, dict[str, str]]] = {
    "nano": ("TrackerNano", {"backbone": "*nano*backbone*.onnx", "neckhead": "*nano*head*.onnx"}),
    "vit": ("TrackerVit", {"net": "*vit*.onnx"}),
    "dasiamrpn": (
        "TrackerDaSiamRPN",
        {"model": "dasiamrpn_model*.onnx", "kernel_cls1": "*kernel_cls1*.onnx", "kernel_r1": "*kernel_r1*.onnx"},
    ),
    "csrt": ("TrackerCSRT", {}),
    "kcf": ("TrackerKCF", {}),
    "mil": ("TrackerMIL", {}),
}
_LOG_LEVEL_ERROR = 2


class BaselineEstimate(NamedTuple):
    box: Box
    score: float
    found: bool


class OpenCVTracker:
    """One of `BASELINES`. The deep ones load their ONNX files from `model_directory`: the first match by name."""

    def __init__(self, name: str, model_directory: str | Path | None = None) -> None:
        if name not in BASELINES:
            raise ValueError(f"unknown OpenCV tracker {name!r}; choose from {', '.join(BASELINES)}")
        self._class_name, patterns = BASELINES[name]
        if not hasattr(cv2, f"{self._class_name}_create"):
            requirement = "a newer OpenCV" if patterns else "opencv-contrib-python"
            raise ValueError(f"OpenCV {cv2.__version__} here has no {self._class_name}; it needs {requirement}")
        self._files = {
            parameter: _find_model(name, model_directory, pattern) for parameter, pattern in patterns.items()
        }
        self._tracker: Any = None
        self._box: Box = (0.0, 0.0, 0.0, 0.0)

    @property
    def fingerprint(self) -> dict[str, object]:
        """Everything that determines this tracker's boxes."""
        hashes = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in self._files.values()}
        return {"tracker": self._class_name, "opencv": cv2.__version__, "models": hashes}

    def init(self, frame: Image, box: Box) -> None:
        # A new instance each time: several of OpenCV's trackers keep state across `init`.
        parameters = getattr(cv2, f"{self._class_name}_Params")()
        for parameter, path in self._files.items():
            setattr(parameters, parameter, str(path))
        x, y, width, height = (round(value) for value in box)
        try:
            with _suppress_opencv_warnings():
                self._tracker = getattr(cv2, f"{self._class_name}_create")(parameters)
            self._tracker.init(frame, (x, y, max(width, 1), max(height, 1)))
        except cv2.error as error:
            raise ValueError(f"{self._class_name} cannot start on box {box}: {format_error(error)}") from error
        self._box = box

    def update(self, frame: Image) -> BaselineEstimate:
        if self._tracker is None:
            raise ValueError("call init before update")
        try:
            found, (x, y, width, height) = self._tracker.update(frame)
        except cv2.error:
            # They throw once their box has left the image or collapsed, which is a lost target and no reason to stop.
            return BaselineEstimate(self._box, 0.0, False)
        found = bool(found) and width > 0 and height > 0
        if found:
            self._box = (float(x), float(y), float(width), float(height))
        return BaselineEstimate(self._box, float(self._tracker.getTrackingScore() if self._files else found), found)


@contextmanager
def _suppress_opencv_warnings() -> Iterator[None]:
    """OpenCV 5 warns about its own default target each time it loads a network, which breaks the progress bar."""
    log: Any = getattr(cv2.utils, "logging", cv2)
    previous_level = log.getLogLevel()
    log.setLogLevel(min(previous_level, _LOG_LEVEL_ERROR))
    try:
        yield
    finally:
        log.setLogLevel(previous_level)


def _find_model(name: str, directory: str | Path | None, pattern: str) -> Path:
    if directory is None:
        raise ValueError(f"OpenCV's {name} tracker needs the directory that holds {pattern} (--peer-models)")
    matches = sorted(Path(directory).glob(pattern))
    if not matches:
        raise FileNotFoundError(f"{directory} has no file {pattern}, which OpenCV's {name} tracker needs")
    return matches[0]
