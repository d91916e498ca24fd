"""Samples targets, distractors and backgrounds from a weighted mix of datasets."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siam_tracker_core.common.arrays import Image
from siam_tracker_core.common.geometry import Box
from siam_tracker_training.config import DataConfig, SourceConfig
from siam_tracker_training.data.patches import MIN_SIDE_PX, ObjectPatch, PatchLoader, read_image_box
from siam_tracker_training.data.readers import read_tracks
from siam_tracker_training.data.scene_index import SceneIndex, get_scene_key
from siam_tracker_training.data.tracks import AnnotatedTrack

MAX_TARGET_ATTEMPTS = 200
MAX_DISTRACTOR_ATTEMPTS = 6
MAX_BACKGROUND_ATTEMPTS = 8
MAX_OCCLUDED_FRACTION = 0.45


class Source:
    """One dataset."""

    def __init__(self, config: SourceConfig) -> None:
        self.config = config
        self.tracks = read_tracks(config.format, Path(config.path).expanduser())
        self.tracks_by_category: dict[str, list[AnnotatedTrack]] = defaultdict(list)
        for track in self.tracks:
            self.tracks_by_category[track.category].append(track)
        self.scenes = SceneIndex(self.tracks)

    def sample_nearby_index(self, track: AnnotatedTrack, start: int, rng: np.random.Generator) -> int:
        """The index of an image at most `max_gap` from `start`; not `start`, unless the track has only one image."""
        count, gap = len(track.images), self.config.max_gap
        index = int(rng.integers(max(start - gap, 0), min(start + gap + 1, count)))
        return abs(start - 1) if index == start and count > 1 else index

    def is_occluded(self, track: AnnotatedTrack, index: int) -> bool:
        """Only MOT labels hidden people. In other formats a box inside another may be a visible part of it."""
        return self.config.format == "mot" and self.scenes.estimate_occlusion(track, index) > MAX_OCCLUDED_FRACTION


@dataclass(frozen=True)
class SampledObject:
    """One object in two images: the template's, and the search crop's."""

    source: Source
    track: AnnotatedTrack
    first: ObjectPatch
    later: ObjectPatch
    indices: tuple[int, int]  # of those images in the track

    def get_paste_probability(self, default: float) -> float:
        return default if self.source.config.paste is None else self.source.config.paste

    def locate_track(self, other: AnnotatedTrack) -> Box | None:
        """The box of `other` in fractions of this object's later box, or None unless it is visible in that image."""
        for track, index in self.source.scenes.get_other_annotations(self.track, self.indices[1]):
            if track is other and not self.source.is_occluded(track, index):
                x, y, width, height = read_image_box(track, index)
                own_x, own_y, own_width, own_height = read_image_box(self.track, self.indices[1])
                return (x - own_x) / own_width, (y - own_y) / own_height, width / own_width, height / own_height
        return None


class WeightedSampler:
    def __init__(self, config: DataConfig, template_px: int) -> None:
        self.sources = [Source(source) for source in config.sources.values() if source.weight > 0]
        if not self.sources:
            raise ValueError("no training data: give a directory, or a source with a positive weight")
        self._loader = PatchLoader(template_px, Path(config.cache).expanduser() if config.cache else None)
        self._cumulative_weights = np.cumsum([source.config.weight for source in self.sources])

    def sample_target(self, rng: np.random.Generator) -> SampledObject:
        source = self._sample_source(rng)
        for _ in range(MAX_TARGET_ATTEMPTS):
            if target := self._sample_images(source, _sample_track(source.tracks, rng), rng):
                return target
        raise ValueError(
            f"{source.config.path}: found no visible object of {MIN_SIDE_PX} pixels in {MAX_TARGET_ATTEMPTS} attempts"
        )

    def sample_distractor(self, target: SampledObject, rng: np.random.Generator) -> SampledObject | None:
        """Another individual: of the target's scene if that has one, else of its category, else of its dataset."""
        source, own_track = target.source, target.track
        groups = source.scenes.get_other_tracks(own_track), source.tracks_by_category[own_track.category], source.tracks
        for attempt in range(MAX_DISTRACTOR_ATTEMPTS):
            if tracks := groups[attempt * len(groups) // MAX_DISTRACTOR_ATTEMPTS]:
                track = _sample_track(tracks, rng)
                if not track.has_identity_of(own_track) and (distractor := self._sample_images(source, track, rng)):
                    return distractor
        return None

    def sample_neighbor(self, target: SampledObject, rng: np.random.Generator) -> SampledObject | None:
        """Another object in the target's later image, if the one attempt finds one that is visible."""
        if not (annotations := target.source.scenes.get_other_annotations(target.track, target.indices[1])):
            return None
        track, index = annotations[int(rng.integers(len(annotations)))]
        patch = self.load_visible_patch(target.source, track, index)
        return SampledObject(target.source, track, patch, patch, (index, index)) if patch else None

    def sample_intermediate_patch(self, target: SampledObject, rng: np.random.Generator) -> ObjectPatch:
        """From an image between the target's two, mostly nearer the later one."""
        start, end = target.indices
        index = start + int((end - start) * rng.uniform(0.4, 1))
        return (index != start and self.load_visible_patch(target.source, target.track, index)) or target.first

    def sample_clutter(self, target: SampledObject, rng: np.random.Generator, is_similar: bool) -> ObjectPatch | None:
        """Another object to paste, of the target's category if `is_similar`. None if the one attempt fails."""
        source = target.source if is_similar else self._sample_source(rng)
        tracks = source.tracks_by_category[target.track.category] if is_similar else source.tracks
        track = _sample_track(tracks if len(tracks) > 1 else source.tracks, rng)
        if track.has_identity_of(target.track):
            return None
        return self.load_visible_patch(source, track, int(rng.integers(len(track.images))))

    def sample_background(self, target: SampledObject, rng: np.random.Generator) -> Image:
        """An image that does not show the target; random colors where the data has none."""
        for _ in range(MAX_BACKGROUND_ATTEMPTS):
            track = _sample_track(self._sample_source(rng).tracks, rng)
            if not track.portraits and get_scene_key(track) != get_scene_key(target.track):
                return self._loader.load_background(track.images[int(rng.integers(len(track.images)))])
        return rng.integers(0, 256, (12, 12, 3), np.uint8)

    def load_visible_patch(self, source: Source, track: AnnotatedTrack, index: int) -> ObjectPatch | None:
        """None where the object is absent, too small, or largely behind another."""
        return None if source.is_occluded(track, index) else self._loader.load_patch(track, index)

    def _sample_images(self, source: Source, track: AnnotatedTrack, rng: np.random.Generator) -> SampledObject | None:
        start = int(rng.integers(len(track.images)))
        end = source.sample_nearby_index(track, start, rng)
        first = self.load_visible_patch(source, track, start)
        later = first if end == start else self.load_visible_patch(source, track, end)
        return SampledObject(source, track, first, later, (start, end)) if first and later else None

    def _sample_source(self, rng: np.random.Generator) -> Source:
        weights = self._cumulative_weights
        return self.sources[int(np.searchsorted(weights, rng.random() * weights[-1], "right"))]


def _sample_track(tracks: list[AnnotatedTrack], rng: np.random.Generator) -> AnnotatedTrack:
    return tracks[int(rng.integers(len(tracks)))]
