"""Propagates a target's boxes to all frames, and decides which of the labels are unsure."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.common.result import State
from siam_tracker_core.io.prompts import Prompt
from siam_tracker_core.labeling.clip_directory import ClipFrame
from siam_tracker_core.labeling.passes import Label, PassRunner

Labels = dict[int, Label]  # by the source's frame number

MIN_AGREEMENT_IOU = 0.5
CONVERGED_FRAME_COUNT = 3  # consecutive frames in which two passes agree
LOSS_MARGIN_FRAME_COUNT = 2  # on each side of a loss or a re-detection, where the target is partly visible
MAX_AREA_RATIO = 2.0  # between consecutive frames; beyond it a box has jumped to a part or to a neighbor


def propagate_boxes(runner: PassRunner, frames: Sequence[ClipFrame], prompts: Sequence[Prompt]) -> Labels:
    """Tracks forwards from each of one target's `prompts` to the next, and backwards from each as far as it matters."""
    indices = {frame.number: index for index, frame in enumerate(frames)}
    starts = [indices[prompt.frame_number] for prompt in prompts]
    labels: Labels = {}
    for prompt, previous, start, stop in zip(prompts, [-1, *starts], starts, [*starts[1:], len(frames)], strict=False):
        if start > previous + 1:
            steps = runner.run_pass(prompt, frames[previous + 1 : start + 1][::-1])
            backward = ((frame.number, label) for frame, label in steps if frame.number != prompt.frame_number)
            labels.update(backward if previous < 0 else apply_correction(labels, backward))
        labels.update((frame.number, label) for frame, label in runner.run_pass(prompt, frames[start:stop]))
    return mark_unsure(labels, {prompt.frame_number for prompt in prompts})


def apply_correction(forward: Mapping[int, Label], backward: Iterable[tuple[int, Label]]) -> Labels:
    """The labels that change when a pass runs back from a correction, which it does until it meets the forward pass.

    If they meet, the backward pass links two given boxes and is right. If not, each frame where they differ is unsure.
    """
    labels, agreement_count = {}, 0
    for number, label in backward:
        labels[number] = label
        is_match = label.state is State.TRACKING and _is_consistent(label, forward[number])
        agreement_count = agreement_count + 1 if is_match else 0
        if agreement_count == CONVERGED_FRAME_COUNT:
            return labels
    return {
        number: label._replace(state=State.DOUBTFUL)
        for number, label in labels.items()
        if not _is_consistent(label, forward[number])
    }


def mark_unsure(labels: Mapping[int, Label], prompt_numbers: Collection[int]) -> Labels:
    """Makes the labels around a loss, a re-detection or a jump in size DOUBTFUL. The given boxes stay sure."""
    numbers, unsure = sorted(labels), set()
    for index in range(1, len(numbers)):
        before, after = labels[numbers[index - 1]], labels[numbers[index]]
        if (before.state is State.LOST) != (after.state is State.LOST):
            unsure.update(numbers[max(index - LOSS_MARGIN_FRAME_COUNT, 0) : index + LOSS_MARGIN_FRAME_COUNT])
        elif after.state is not State.LOST:
            smaller, larger = sorted(math.prod(label.box[2:]) for label in (before, after))
            if larger > MAX_AREA_RATIO * smaller:
                unsure.update(numbers[index - 1 : index + 1])
    unsure.difference_update(prompt_numbers)
    return {key: labels[key]._replace(state=State.DOUBTFUL) if key in unsure else labels[key] for key in numbers}


def is_same_object(first: Label, second: Label) -> bool:
    are_found = State.LOST not in (first.state, second.state)
    return are_found and float(compute_iou(first.box, second.box)) >= MIN_AGREEMENT_IOU


def _is_consistent(first: Label, second: Label) -> bool:
    return is_same_object(first, second) or first.state is second.state is State.LOST
