"""Finds the objects that share a clip or a still, which are each other's real distractors."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from siam_tracker_training.data.tracks import AnnotatedTrack

MAX_INDEXED_SCENES = 256

Annotation = tuple[AnnotatedTrack, int]  # a track, and the index of one of its images


def get_scene_key(track: AnnotatedTrack) -> str:
    """The directory of a clip's frames, or the path of a still."""
    return os.path.dirname(track.images[0]) if len(track.images) > 1 else track.images[0]


class SceneIndex:
    def __init__(self, tracks: Sequence[AnnotatedTrack]) -> None:
        self._tracks_by_scene: dict[str, list[AnnotatedTrack]] = defaultdict(list)
        for track in tracks:
            if not track.portraits:
                self._tracks_by_scene[get_scene_key(track)].append(track)

    def get_tracks(self, scene_key: str) -> list[AnnotatedTrack]:
        return self._tracks_by_scene.get(scene_key, [])

    def get_other_tracks(self, track: AnnotatedTrack) -> list[AnnotatedTrack]:
        return [other for other in self.get_tracks(get_scene_key(track)) if other is not track]

    def get_other_annotations(self, track: AnnotatedTrack, index: int) -> list[Annotation]:
        """The other objects in image `index` of `track`."""
        annotations = _index_by_image(self, get_scene_key(track)).get(track.images[index], ())
        return [annotation for annotation in annotations if annotation[0] is not track]

    def estimate_occlusion(self, track: AnnotatedTrack, index: int) -> float:
        """The largest fraction of the box that a nearer object's box covers; a lower bottom edge is nearer."""
        assert track.boxes is not None
        others = self.get_other_annotations(track, index)
        boxes = np.array([other.boxes[row] for other, row in others if other.boxes is not None]).reshape(-1, 4)
        start, size = track.boxes[index, :2], track.boxes[index, 2:]
        ends = boxes[:, :2] + boxes[:, 2:]
        areas = (np.minimum(ends, start + size) - np.maximum(boxes[:, :2], start)).clip(0).prod(1)
        return float(areas[ends[:, 1] > start[1] + size[1]].max(initial=0) / max(size.prod(), 1e-9))


@lru_cache(MAX_INDEXED_SCENES)  # an index of every image would not fit in memory for millions of boxes
def _index_by_image(scenes: SceneIndex, scene_key: str) -> dict[str, list[Annotation]]:
    annotations: dict[str, list[Annotation]] = defaultdict(list)
    for track in scenes.get_tracks(scene_key):
        for index, image in enumerate(track.images):
            annotations[image].append((track, index))
    return annotations
