"""Matches a detector's boxes to tracks, by position and by appearance."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from siam_tracker_core.common.geometry import Box, compute_center, compute_iou
from siam_tracker_core.common.result import State
from siam_tracker_core.common.settings import TrackingSettings

MIN_IOU = 0.3  # below this, two boxes show different objects
_AGREEMENT_IOU = 0.7
_MIN_NESTED_FRACTION = 0.85  # of the smaller box that lies inside the larger
_MAX_LOST_DISTANCE = 1.5  # from a lost track's last box, in its longer sides
_SIMILARITY_MARGIN = 0.05

# From boxes and track ids to each id's similarity with each box.
MatchAppearance = Callable[[Sequence[Box], Sequence[str]], Mapping[str, Iterable[float]]]


class Detection(NamedTuple):
    detector_id: str  # may be empty
    box: Box
    label: str = ""
    score: float = 1.0


class TrackSnapshot(NamedTuple):
    """A track on the frame that the detector saw."""

    box: Box
    state: State
    label: str  # empty matches every class
    detector_id: str | None  # None for a target from an init request


class Relation(Enum):
    """From the strongest evidence that a detection shows a track's object to the weakest."""

    AGREES = auto()  # nearly the same box
    SAME_APPEARANCE = auto()  # a different box, or the track is not sure, and the appearance matches
    NESTED = auto()  # one box contains the other, and the appearance says nothing of a part and its whole


class Match(NamedTuple):
    detection: Detection
    relation: Relation


class DetectionAssociator:
    """A greedy one-to-one assignment. Appearance is computed only for the pairs that position leaves open."""

    def __init__(self, match_appearance: MatchAppearance, settings: TrackingSettings) -> None:
        self._match_appearance, self._settings = match_appearance, settings

    def associate(
        self, detections: Sequence[Detection], tracks: Mapping[str, TrackSnapshot]
    ) -> tuple[dict[str, Match], list[Detection]]:
        """The match of each track that has one, and the detections of objects that no track follows."""
        boxes = np.reshape([each.box for each in detections], (-1, 4))
        ious = {
            key: compute_iou(track.box, boxes) * [track.label in ("", each.label) for each in detections]
            for key, track in tracks.items()
        }
        found_ids = [key for key, track in tracks.items() if track.state is not State.LOST]
        overlaps = [(key, int(index)) for key in found_ids for index in np.flatnonzero(ious[key] >= MIN_IOU)]
        # Of two tracks on one object, the requested one keeps it, and else the one with the detection's own id.
        overlaps.sort(key=lambda pair: _compute_priority(tracks[pair[0]], detections[pair[1]], ious[pair[0]][pair[1]]))
        indices: dict[str, int] = {}
        matches: dict[str, Match] = {}

        def assign(key: str, index: int, relation: Relation) -> None:
            if key not in indices and index not in indices.values():
                indices[key], matches[key] = index, Match(detections[index], relation)

        for key, index in overlaps:
            if ious[key][index] >= _AGREEMENT_IOU and tracks[key].state is State.TRACKING:
                assign(key, index, Relation.AGREES)
        open_overlaps = [
            (key, index) for key, index in overlaps if key not in indices and index not in indices.values()
        ]
        uncovered = sorted(set(range(len(detections))) - {index for _, index in overlaps})
        near_lost = [
            (key, index)
            for key, track in tracks.items()
            for index in uncovered
            if track.state is State.LOST and _may_resume(track, detections[index])
        ]
        for key, index in self._select_by_appearance([*open_overlaps, *near_lost], detections, tracks):
            assign(key, index, Relation.SAME_APPEARANCE)
        for key, index in open_overlaps:
            if tracks[key].state is State.TRACKING and _is_nested(tracks[key].box, detections[index].box):
                assign(key, index, Relation.NESTED)
        return matches, [detections[index] for index in uncovered if index not in indices.values()]

    def _select_by_appearance(
        self, pairs: Sequence[tuple[str, int]], detections: Sequence[Detection], tracks: Mapping[str, TrackSnapshot]
    ) -> list[tuple[str, int]]:
        """For each track, the detection that alone has its appearance. The most similar pair is first."""
        if not pairs:
            return []
        ids = list(dict.fromkeys(key for key, _ in pairs))
        own_boxes = {key: tracks[key].box for key in ids if tracks[key].state is not State.LOST}
        boxes = list(dict.fromkeys([*(detections[index].box for _, index in pairs), *own_boxes.values()]))
        selected = []
        for key, values in self._match_appearance(boxes, ids).items():
            similarities = dict(zip(boxes, values, strict=True))
            (best, index), *others = sorted(
                ((similarities[detections[index].box], index) for other, index in pairs if other == key), reverse=True
            )
            threshold = self._settings.identity_above if key in own_boxes else self._settings.regain_identity_above
            is_unique = not others or others[0][0] < max(best - _SIMILARITY_MARGIN, threshold)
            # A track whose own box is the more similar has not drifted: the detection shows a neighbor.
            is_no_worse = key not in own_boxes or best >= similarities[own_boxes[key]] - _SIMILARITY_MARGIN
            if best > threshold and is_unique and is_no_worse:
                selected.append((-best, key, index))
        return [(key, index) for _, key, index in sorted(selected)]


def suppress_duplicates(detections: Sequence[Detection]) -> list[Detection]:
    """Non-maximum suppression within each class. Detections with different ids are different objects."""
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda each: -each.score):
        boxes = [each.box for each in kept if each.label == detection.label and not _have_other_ids(each, detection)]
        if not (compute_iou(detection.box, np.reshape(boxes, (-1, 4))) >= MIN_IOU).any():
            kept.append(detection)
    return kept


def _compute_priority(track: TrackSnapshot, detection: Detection, iou: float) -> tuple[bool, bool, float]:
    return track.detector_id is not None, track.detector_id != detection.detector_id, -iou


def _have_other_ids(first: Detection | TrackSnapshot, second: Detection) -> bool:
    return bool(first.detector_id and second.detector_id) and first.detector_id != second.detector_id


def _may_resume(track: TrackSnapshot, detection: Detection) -> bool:
    """Whether a lost track and a detection are worth comparing by appearance."""
    if track.label not in ("", detection.label) or _have_other_ids(track, detection):
        return False
    distance = math.dist(compute_center(track.box), compute_center(detection.box))
    return bool(track.detector_id and detection.detector_id) or distance <= _MAX_LOST_DISTANCE * max(track.box[2:])


def _is_nested(first: Box, second: Box) -> bool:
    areas, iou = (first[2] * first[3], second[2] * second[3]), float(compute_iou(first, second))
    return iou * sum(areas) / (1 + iou) >= _MIN_NESTED_FRACTION * min(areas)
