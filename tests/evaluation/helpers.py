import json
from pathlib import Path

import cv2
import numpy as np
import typer
from typer.testing import CliRunner

from siam_tracker_core.evaluation import AnnotatedSequence, Run
from siam_tracker_core.evaluation.baselines import BaselineEstimate

DATA_DIRECTORY = Path(__file__).parent / "data"


class ThresholdTracker:
    """Tracks the bright part of the frame, so its output is known exactly."""

    def __init__(self, fingerprint=None):
        self.fingerprint = fingerprint or {}
        self.initial_boxes = []

    def init(self, frame, box):
        self.initial_boxes.append(box)
        self.box = box

    def update(self, frame):
        box = find_bright_box(frame)
        self.box = box if box[2] else self.box
        return BaselineEstimate(self.box, 0.9 if box[2] else 0.1, box[2] > 0)


def find_bright_box(frame):
    return cv2.boundingRect((frame[..., 1] > 100).astype(np.uint8))


def create_sequence(boxes, name="clip", **fields):
    """Ground truth without frames."""
    return AnnotatedSequence(name, np.array(boxes, float), Path(f"{name}.txt"), Path(name), **fields)


def create_run(boxes, found=None, **fields):
    boxes = np.array(boxes, float)
    return Run(boxes, ~np.isnan(boxes[:, 0]) if found is None else np.array(found, bool), **fields)


def invoke_command(function, *arguments):
    app = typer.Typer()
    app.command()(function)
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
