"""Variants of a sequence: its frames and ground truth, transformed in memory as the frames are read.

A `create_*` function returns None if the sequence does not suit the variant. Except for replays, the variant starts at
the sequence's first frame.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Any

import cv2
import numpy as np

from siam_tracker_core.common.arrays import BoolArray, Float64Array, Image
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.scoring.polygons import compute_corners

# Must pickle, and must yield each frame before it reads the next. It does not modify its input frames.
FrameTransform = Callable[[Iterator[Image]], Iterator[Image]]

MIN_VISIBLE_FRACTION = 0.6  # of the box's area; a frame that shows less of it, but some, is not scored
CHANGE_INDEX, CHANGE_LENGTH = 20, 60  # of exposure, color and roll variants
EXPOSURES = {"overexposed": (255, 3, 2.0), "underexposed": (0, 10, 0.3)}  # blank level, blank frames, then the gain
COLOR_MATRICES = {"grayscale": np.tile([0.114, 0.587, 0.299], (3, 1)), "color-gains": np.diag([1.2, 0.8, 1.4])}
ROLL_DEGREES, ROLL_FRAMES = {"roll-left": 90, "roll-right": -90}, 15
PAN_LEAD_FRAMES, PAN_FRAMES, PAN_HOLD_FRAMES, PAN_TAIL_FRAMES = 25, 15, 60, 25
OCCLUSION_INDICES, OCCLUSION_LENGTHS = range(25, 57), (70, 85)  # of covered and cut variants; minimum and maximum
REPLAYS, REPLAY_LENGTH = ("reversed", "half-rate", "mirrored", "late"), 100

_MIN_PAN_SEGMENT_FRAMES = 40
_PAN_WINDOW_FRACTIONS = 0.25, 0.6  # minimum and maximum, of the frame's width
_MIN_PAN_WINDOW_TARGET_WIDTHS = 1.5
_PAN_MARGIN_TARGET_WIDTHS = 0.2
_COVER_SLIDE_FRAMES = 8
_COVER_SCALE = 1.4  # the cover's sides over the target's


@dataclass(frozen=True, eq=False, kw_only=True)
class Variant(AnnotatedSequence):
    """Frame i is the transform of frame `source_indices[i]` of `source`."""

    source: AnnotatedSequence
    source_indices: list[int]
    transform: FrameTransform = iter
    change_index: int | None = None  # the first frame that shows the target in changed exposure, color or roll

    def read_frames(self) -> Iterator[Image]:
        return self.transform(select_frames(enumerate(self.source.read_frames()), self.source_indices))


def select_frames(indexed_frames: Iterator[tuple[int, Image]], indices: list[int]) -> Iterator[Image]:
    """The frames at `indices`, in any order and with repeats. A frame stays in memory only until its last use."""
    use_counts, cache = Counter(indices), {}
    for index in indices:
        while index not in cache:
            decoded_index, frame = next(indexed_frames)
            if use_counts[decoded_index]:
                cache[decoded_index] = frame
        use_counts[index] -= 1
        yield cache[index] if use_counts[index] else cache.pop(index)


def create_unchanged(sequence: AnnotatedSequence, length: int | None = None) -> Variant:
    return _create_variant(sequence, "unchanged", range(len(sequence))[:length])


def create_pan_away(
    sequence: AnnotatedSequence, distractor_boxes: Float64Array | None = None, hold_frames: int = PAN_HOLD_FRAMES
) -> Variant | None:
    """A full-height window follows the target, pans until the target is just outside it, holds, and pans back.

    The source plays forward and backward over the frames in which the target is visible, as long as is needed.
    With `distractor_boxes`, (K, N, 4) for K other objects, one of them must be in view for most of the hold.
    """
    keyframes = np.cumsum([PAN_LEAD_FRAMES - 1, PAN_FRAMES, hold_frames, PAN_FRAMES])
    length = int(keyframes[-1]) + 1 + PAN_TAIL_FRAMES
    visible_count = _count_visible_prefix(sequence)
    if visible_count < _MIN_PAN_SEGMENT_FRAMES:
        return None
    frame_width, frame_height = _read_frame_size(sequence)
    # A target that crosses the frame leaves no room for the window beside its path. A shorter segment may.
    for segment_length in (visible_count, _MIN_PAN_SEGMENT_FRAMES):
        indices = list(islice(cycle([*range(segment_length), *range(segment_length - 2, 0, -1)]), length))
        boxes, hold_indices = sequence.boxes[indices], indices[keyframes[1] : keyframes[2] + 1]
        windows = _find_pan_windows(sequence.boxes[hold_indices], boxes[:, 2].max(), frame_width)
        if distractor_boxes is not None:
            windows = [window for window in windows if _shows_distractor(*window, distractor_boxes[:, hold_indices])]
        if windows:
            break
    else:
        return None
    hold_offset, window_width = max(windows, key=lambda window: window[1])
    weights = np.interp(np.arange(length), keyframes, [0, 1, 1, 0])
    follow_offsets = _compute_follow_offsets(boxes, window_width).clip(0, frame_width - window_width)
    offsets = np.rint(follow_offsets + weights * (hold_offset - follow_offsets)).astype(int)
    boxes, unscored = _clip_boxes(boxes - offsets[:, None] * [1, 0, 0, 0], (window_width, frame_height))
    transform = partial(_slice_frames, offsets.tolist(), window_width)
    return _create_variant(sequence, "pan-away", indices, boxes=boxes, unscored=unscored, transform=transform)


def create_exposure_change(sequence: AnnotatedSequence, kind: str) -> Variant | None:
    """White or black frames, which are not scored, and then a gain. `kind` is a key of `EXPOSURES`."""
    if _count_visible_prefix(sequence) < CHANGE_LENGTH:
        return None
    blank_level, blank_count, gain = EXPOSURES[kind]
    boxes, change_index = sequence.boxes[:CHANGE_LENGTH].copy(), CHANGE_INDEX + blank_count
    boxes[CHANGE_INDEX:change_index] = np.nan
    return _create_variant(
        sequence,
        kind,
        range(CHANGE_LENGTH),
        boxes=boxes,
        unscored=np.isnan(boxes[:, 0]),
        transform=partial(_change_exposure, blank_level, change_index, gain),
        change_index=change_index,
    )


def create_color_change(sequence: AnnotatedSequence, kind: str) -> Variant | None:
    """`kind` is a key of `COLOR_MATRICES`."""
    if _count_visible_prefix(sequence) < CHANGE_LENGTH:
        return None
    transform = partial(_change_color, COLOR_MATRICES[kind])
    return _create_variant(sequence, kind, range(CHANGE_LENGTH), transform=transform, change_index=CHANGE_INDEX)


def create_roll(sequence: AnnotatedSequence, kind: str) -> Variant | None:
    """Rotation about the frame's center, if the target stays in view. `kind` is a key of `ROLL_DEGREES`."""
    if _count_visible_prefix(sequence) < CHANGE_LENGTH:
        return None
    size = _read_frame_size(sequence)
    keyframes = CHANGE_INDEX - 1, CHANGE_INDEX - 1 + ROLL_FRAMES
    angles = np.interp(np.arange(CHANGE_LENGTH), keyframes, (0, ROLL_DEGREES[kind])).tolist()
    matrices = np.array([cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle, 1) for angle in angles])
    corners = compute_corners(sequence.boxes[:CHANGE_LENGTH]) @ matrices[..., :2].swapaxes(1, 2)
    corners += matrices[:, None, :, 2]
    boxes, _ = _clip_boxes(np.hstack([corners.min(axis=1), np.ptp(corners, axis=1)]), size)
    if np.isnan(boxes).any():
        return None
    transform = partial(_rotate_frames, angles)
    return _create_variant(
        sequence, kind, range(CHANGE_LENGTH), boxes=boxes, transform=transform, change_index=CHANGE_INDEX
    )


def create_covered(sequence: AnnotatedSequence) -> Variant | None:
    """A patch of the scene slides over the target, stays, and slides on. With half of it hidden, it is absent."""
    length = min(_count_visible_prefix(sequence), OCCLUSION_LENGTHS[1])
    if length < OCCLUSION_LENGTHS[0]:
        return None
    first_box = sequence.boxes[0]
    if (first_box[:2] < 1).all() and (first_box[:2] + first_box[2:] > np.subtract(_read_frame_size(sequence), 1)).all():
        return None  # no background to make the cover from
    boxes, cover_boxes = sequence.boxes[:length].copy(), {}
    start, stop = OCCLUSION_INDICES.start, OCCLUSION_INDICES.stop
    for index in OCCLUSION_INDICES:
        progress = np.interp(
            index, (start, start + _COVER_SLIDE_FRAMES, stop - _COVER_SLIDE_FRAMES, stop), (-1, 0, 0, 1)
        )
        shift = progress * (1 + _COVER_SCALE) / 2  # in widths of the target
        size = np.ceil(boxes[index, 2:] * _COVER_SCALE)
        cover_boxes[index] = np.hstack([boxes[index, :2] + boxes[index, 2:] * (0.5 + shift, 0.5) - size / 2, size])
        if abs(shift) < _COVER_SCALE / 2:
            boxes[index] = np.nan
    transform = partial(_cover_frames, first_box, cover_boxes)
    return _create_variant(sequence, "covered", range(length), boxes=boxes, transform=transform)


def create_cut(sequence: AnnotatedSequence, other_scene: AnnotatedSequence) -> Variant | None:
    """The camera shows the first frames of `other_scene` for a while."""
    length = min(_count_visible_prefix(sequence), OCCLUSION_LENGTHS[1])
    if length < OCCLUSION_LENGTHS[0] or len(other_scene) < len(OCCLUSION_INDICES):
        return None
    boxes = sequence.boxes[:length].copy()
    boxes[OCCLUSION_INDICES] = np.nan
    return _create_variant(sequence, "cut", range(length), boxes=boxes, transform=partial(_cut_frames, other_scene))


def create_replay(sequence: AnnotatedSequence, kind: str, max_length: int | None = REPLAY_LENGTH) -> Variant | None:
    """The sequence reversed, at half the frame rate, mirrored, or from a third of the way in: one of `REPLAYS`."""
    frames = range(len(sequence))
    indices = {
        "reversed": frames[:max_length][::-1],
        "half-rate": frames[3::2][:max_length],
        "mirrored": frames[:max_length],
        "late": frames[len(frames) // 3 :][:max_length],
    }[kind]
    if not indices or not sequence.visible[indices[0]]:
        return None
    if kind != "mirrored":
        return _create_variant(sequence, kind, indices)
    boxes = sequence.boxes[indices]
    boxes[:, 0] = _read_frame_size(sequence)[0] - boxes[:, 0] - boxes[:, 2]
    return _create_variant(sequence, kind, indices, boxes=boxes, transform=_mirror_frames)


def _create_variant(source: AnnotatedSequence, kind: str, indices: Iterable[int], **fields: Any) -> Variant:
    source_indices = list(indices)
    return Variant(
        name=f"{source.name} {kind}",
        box_file=source.box_file,
        frames_path=source.frames_path,
        source=source,
        source_indices=source_indices,
        **{"boxes": source.boxes[source_indices], "unscored": ~source.scored[source_indices], **fields},
    )


def _count_visible_prefix(sequence: AnnotatedSequence) -> int:
    return int(np.argmin(np.append(sequence.visible, False)))


def _read_frame_size(sequence: AnnotatedSequence) -> tuple[int, int]:
    height, width = next(sequence.read_frames()).shape[:2]
    return width, height


def _clip_boxes(boxes: Float64Array, size: tuple[int, int]) -> tuple[Float64Array, BoolArray]:
    """The boxes within a frame of `size`, NaN where too little is inside; and which of those are partly inside."""
    top_left = boxes[:, :2].clip(0, size)
    sides = (boxes[:, :2] + boxes[:, 2:]).clip(0, size) - top_left
    fractions = sides.prod(axis=1) / boxes[:, 2:].prod(axis=1)
    visible = fractions >= MIN_VISIBLE_FRACTION
    return np.where(visible[:, None], np.hstack([top_left, sides]), np.nan), ~visible & (fractions > 0)


def _find_pan_windows(hold_boxes: Float64Array, target_width: float, frame_width: int) -> list[tuple[int, int]]:
    """The offset and width of the windows left and right of all `hold_boxes`, where they are wide enough."""
    margin = target_width * _PAN_MARGIN_TARGET_WIDTHS
    left = min(int(hold_boxes[:, 0].min() - margin), frame_width)
    right = max(int(np.ceil((hold_boxes[:, 0] + hold_boxes[:, 2]).max() + margin)), 0)
    min_width, max_width = (int(fraction * frame_width) for fraction in _PAN_WINDOW_FRACTIONS)
    windows = (max(left - max_width, 0), min(left, max_width)), (right, min(frame_width - right, max_width))
    return [window for window in windows if window[1] >= max(min_width, target_width * _MIN_PAN_WINDOW_TARGET_WIDTHS)]


def _shows_distractor(offset: int, width: int, distractor_boxes: Float64Array) -> bool:
    centers = distractor_boxes[..., 0] + distractor_boxes[..., 2] / 2
    return bool(((centers > offset) & (centers < offset + width)).any(axis=0).mean() > 0.5)


def _compute_follow_offsets(boxes: Float64Array, window_width: int) -> Float64Array:
    """The window starts centered, and moves only to keep the target inside: centering would copy label jitter."""
    offset, offsets = boxes[0, 0] + (boxes[0, 2] - window_width) / 2, []
    for left, width in boxes[:, [0, 2]].tolist():
        margin = (window_width - width) / 4
        offset = min(max(offset, left + width + margin - window_width), left - margin)
        offsets.append(offset)
    return np.array(offsets)


def _slice_frames(offsets: list[int], width: int, frames: Iterator[Image]) -> Iterator[Image]:
    return (frame[:, offset : offset + width] for offset, frame in zip(offsets, frames, strict=True))


def _change_exposure(blank_level: int, change_index: int, gain: float, frames: Iterator[Image]) -> Iterator[Image]:
    yield from islice(frames, CHANGE_INDEX)
    yield from (np.full_like(frame, blank_level) for frame in islice(frames, change_index - CHANGE_INDEX))
    yield from (np.asarray(cv2.convertScaleAbs(frame, alpha=gain), np.uint8) for frame in frames)


def _change_color(matrix: Float64Array, frames: Iterator[Image]) -> Iterator[Image]:
    yield from islice(frames, CHANGE_INDEX)
    yield from (np.asarray(cv2.transform(frame, matrix), np.uint8) for frame in frames)


def _rotate_frames(angles: list[float], frames: Iterator[Image]) -> Iterator[Image]:
    for angle, frame in zip(angles, frames, strict=True):
        height, width = frame.shape[:2]
        # OpenCV's coordinates are pixel centers, half a pixel from those of boxes.
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, 1)
        yield np.asarray(cv2.warpAffine(frame, matrix, (width, height))) if angle else frame


def _cover_frames(
    first_box: Float64Array, cover_boxes: dict[int, Float64Array], frames: Iterator[Image]
) -> Iterator[Image]:
    first = next(frames)
    yield first
    # The cover's texture is the largest strip beside the target, mirrored as often as is needed.
    left, top, right, bottom = np.round([*first_box[:2], *(first_box[:2] + first_box[2:])]).clip(0).astype(int)
    strip = max((first[:, :left], first[:, right:], first[:top], first[bottom:]), key=lambda each: min(each.shape[:2]))
    for index, frame in enumerate(frames, 1):
        if index in cover_boxes:
            x, y, width, height = cover_boxes[index].tolist()
            centering = np.array([[1, 0, (width - strip.shape[1]) / 2], [0, 1, (height - strip.shape[0]) / 2]])
            cover = cv2.warpAffine(strip, centering, (int(width), int(height)), borderMode=cv2.BORDER_REFLECT)
            translation, frame = np.array([[1, 0, x], [0, 1, y]]), frame.copy()
            cv2.warpAffine(cover, translation, frame.shape[1::-1], frame, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
        yield frame


def _cut_frames(other_scene: AnnotatedSequence, frames: Iterator[Image]) -> Iterator[Image]:
    other_frames = other_scene.read_frames()
    for index, frame in enumerate(frames):
        yield np.asarray(cv2.resize(next(other_frames), frame.shape[1::-1])) if index in OCCLUSION_INDICES else frame


def _mirror_frames(frames: Iterator[Image]) -> Iterator[Image]:
    return (np.asarray(cv2.flip(frame, 1)) for frame in frames)
