"""Selects moving objects without a user: motion proposes a region, and a model with masks segments its object."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box, compute_center, create_centered_box
from siam_tracker_core.common.result import State
from siam_tracker_core.io.prompts import Prompt
from siam_tracker_core.labeling.clip_directory import ClipDirectory, ClipFrame, read_progress_file, write_progress_file
from siam_tracker_core.labeling.motion import AREA_FRACTION_RANGE, MovingRegion, find_moving_regions
from siam_tracker_core.labeling.passes import PassRunner
from siam_tracker_core.labeling.propagation import Labels, is_same_object, mark_unsure
from siam_tracker_core.tracking.tracker import MultiTracker

SELECTION_INTERVAL_S = 1.0
MOTION_INTERVAL_S = 0.1  # between the two frames that are compared
LOST_TIMEOUT_S = 0.5  # a selected object's track ends there: nobody checks what would be re-detected later
MIN_MOTION_IOU = 0.25  # of an object's mask with its moving region, which optical flow draws too large
MIN_MOVING_FRACTION = 0.5  # of an object's mask
MIN_SIDE_PX = 8
BOX_PROMPT_SCALE = 1.4  # of the moving region, which lacks the stationary parts, such as a foot
MAX_REJECTED_COUNT = 2  # regions in one frame; each costs two calls of the network


def label_moving_objects(
    tracker: MultiTracker[int], clip: ClipDirectory, frames: Sequence[ClipFrame], max_object_count: int
) -> dict[Prompt, Labels]:
    """Every SELECTION_INTERVAL_S, adds new objects until `max_object_count` are in view, and tracks each both ways."""
    runner = PassRunner(tracker, clip)
    selections_path = runner.get_progress_path("picks", max_object_count).with_suffix(".json")
    selections: dict[str, list[list[float]]] = read_progress_file(selections_path, {})
    targets: dict[Prompt, Labels] = {}
    for index, other_index in _select_frame_pairs(frames):
        number = frames[index].number
        if str(number) not in selections:
            labels = [each[number] for each in targets.values() if number in each]
            known_boxes = [label.box for label in labels if label.state is not State.LOST]
            images = clip.read_frame(number), clip.read_frame(frames[other_index].number)
            new_boxes = select_objects(tracker, *images, known_boxes, max_object_count)
            selections[str(number)] = [list(box) for box in new_boxes]
            write_progress_file(selections_path, selections)
        for x, y, width, height in selections[str(number)]:
            prompt = Prompt(len(targets), number, (x, y, width, height))
            backward = _track_until_lost(runner, prompt, frames[index::-1], targets.values()) if index else {}
            forward = _track_until_lost(runner, prompt, frames[index:], targets.values())
            targets[prompt] = mark_unsure(backward | forward, {number})
    return targets


def select_objects(
    tracker: MultiTracker[int], image: Image, other_image: Image, known_boxes: list[Box], max_object_count: int
) -> list[Box]:
    """The boxes of the moving objects in `image` that lie outside `known_boxes`."""
    boxes, rejected_count = list(known_boxes), 0
    for region in find_moving_regions(image, other_image):
        if len(boxes) >= max_object_count or rejected_count == MAX_REJECTED_COUNT:
            break
        if any(0 <= region.point[0] - x <= w and 0 <= region.point[1] - y <= h for x, y, w, h in boxes):
            continue
        if box := _segment_object(tracker, image, region):
            boxes.append(box)
        else:
            rejected_count += 1
    return boxes[len(known_boxes) :]


def _segment_object(tracker: MultiTracker[int], image: Image, region: MovingRegion) -> Box | None:
    """A point often selects a part, such as a shirt, and a box the background: the mask nearer the motion is kept."""
    best_box, best_iou = None, MIN_MOTION_IOU
    padded_box = create_centered_box(*compute_center(region.box), *(side * BOX_PROMPT_SCALE for side in region.box[2:]))
    for box, point in ((padded_box, None), (None, region.point)):
        try:
            mask = tracker.init(0, image, box, point=point).mask
        except ValueError:  # the model finds no object there
            continue
        if mask is None or mask.mean() > AREA_FRACTION_RANGE[1]:
            continue
        small_mask = cv2.resize(mask.view(np.uint8), region.mask.shape[::-1], interpolation=cv2.INTER_AREA) > 0
        intersection = (small_mask & region.mask).sum()
        iou = intersection / (small_mask | region.mask).sum()
        x, y, width, height = map(float, cv2.boundingRect(mask.view(np.uint8)))
        is_moving = intersection >= MIN_MOVING_FRACTION * small_mask.sum()
        # A mask that reaches the prompt's edge is clipped there, or is background.
        is_clipped = box and not (
            box[0] + 1 < x < x + width < box[0] + box[2] - 1 and box[1] + 1 < y < y + height < box[1] + box[3] - 1
        )
        if iou > best_iou and is_moving and not is_clipped and min(width, height) >= MIN_SIDE_PX:
            best_box, best_iou = (x, y, width, height), iou
    return best_box


def _track_until_lost(
    runner: PassRunner, prompt: Prompt, frames: Sequence[ClipFrame], other_targets: Iterable[Labels]
) -> Labels:
    """The pass also ends where it joins another target's track."""
    labels: Labels = {}
    last_found_s = frames[0].time_s
    for frame, label in runner.run_pass(prompt, frames):
        if labels and any(frame.number in each and is_same_object(label, each[frame.number]) for each in other_targets):
            break
        labels[frame.number] = label
        if label.state is not State.LOST:
            last_found_s = frame.time_s
        elif abs(frame.time_s - last_found_s) >= LOST_TIMEOUT_S:
            break
    return labels


def _select_frame_pairs(frames: Sequence[ClipFrame]) -> list[tuple[int, int]]:
    """The index of the middle frame of each SELECTION_INTERVAL_S, with that of a frame MOTION_INTERVAL_S earlier."""
    if len(frames) < 2:
        return []
    period_s = max(float(np.median(np.diff([frame.time_s for frame in frames]))), 1e-3)
    count = min(math.ceil(len(frames) * period_s / SELECTION_INTERVAL_S), len(frames) - 1)
    indices = sorted({max(int((each + 0.5) * len(frames) / count), 1) for each in range(count)})
    return [(index, max(index - max(round(MOTION_INTERVAL_S / period_s), 1), 0)) for index in indices]
