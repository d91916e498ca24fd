"""Training samples for the appearance embedding, as a torch dataset."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from siam_tracker_core.common.arrays import Image
from siam_tracker_training.config import DataConfig
from siam_tracker_training.data.identity_crops import CropRenderer
from siam_tracker_training.data.patches import ObjectPatch
from siam_tracker_training.data.photometric import PhotometricAugmentation
from siam_tracker_training.data.sampling import SampledObject, WeightedSampler
from siam_tracker_training.data.sprites import sample_pose
from siam_tracker_training.data.tracks import AnnotatedTrack

CROPS_PER_IDENTITY = 3
NO_IDENTITY = -1  # the label of a background or an occluder
PATCH_TEMPLATE_PX = 80  # the light network's, so that both share one patch cache
OTHER_TRACK_PROBABILITY = 0.5  # that a crop comes from any track of the individual, such as another camera's


class IdentitySample(NamedTuple):
    """Crops of one object and of a distractor, and one negative crop."""

    crops: list[Image]
    labels: list[int]


class IdentityBatch(NamedTuple):
    crops: Tensor  # (N, height, width, 3) uint8
    labels: Tensor  # (N,) int64


class IdentityDataset(Dataset[IdentitySample]):
    """Sample i depends only on the seed and i. Labels below `class_count` are individuals with several images."""

    def __init__(self, config: DataConfig, crop_size: tuple[int, int], seed: int) -> None:
        self._sampler = WeightedSampler(config, PATCH_TEMPLATE_PX)
        self._augment, self._crop_size, self._seed = config.augment, crop_size, seed
        groups: dict[tuple[int, str | int], list[AnnotatedTrack]] = defaultdict(list)
        for source_index, source in enumerate(self._sampler.sources):
            for track_index, track in enumerate(source.tracks):
                groups[source_index, track.identity or track_index].append(track)
        self._individuals = sorted(groups.values(), key=_is_still)
        self._labels = {track: label for label, tracks in enumerate(self._individuals) for track in tracks}
        self.class_count = sum(not _is_still(tracks) for tracks in self._individuals)

    def __getitem__(self, index: int) -> IdentitySample:
        rng = np.random.default_rng([self._seed, index])
        target = self._sampler.sample_target(rng)
        objects = [target, *filter(None, [self._sampler.sample_distractor(target, rng)])]
        renderer = self._create_renderer(target, rng)
        crops, labels = [], []
        for sampled, other in zip(objects, objects[::-1], strict=True):
            label = self._labels[sampled.track]
            occluder = None if other is sampled else other.later
            patches = [sampled.first]
            patches += [self._sample_patch(sampled, label, rng) for _ in range(CROPS_PER_IDENTITY - 1)]
            crops += [renderer.render_object(patch, label >= self.class_count, occluder) for patch in patches]
            labels += [label] * len(patches)
        crops.append(renderer.render_negative(target.first, not target.track.portraits))
        return IdentitySample(crops, [*labels, NO_IDENTITY])

    def _create_renderer(self, target: SampledObject, rng: np.random.Generator) -> CropRenderer:
        pose = sample_pose(rng, math.pi if rng.random() < 0.04 * self._augment.warp else 0.02, 0.08)
        backgrounds = [_crop_randomly(self._sampler.sample_background(target, rng), rng) for _ in range(2)]
        photometric = PhotometricAugmentation.sample(rng, has_detail=rng.random() < 0.5)
        paste = target.get_paste_probability(self._augment.paste)
        return CropRenderer(self._augment, self._crop_size, photometric, pose, backgrounds, paste, rng)

    def _sample_patch(self, sampled: SampledObject, label: int, rng: np.random.Generator) -> ObjectPatch:
        if label >= self.class_count:
            return sampled.first
        tracks = self._individuals[label]
        track = tracks[rng.integers(len(tracks))] if rng.random() < OTHER_TRACK_PROBABILITY else sampled.track
        index = int(rng.integers(len(track.images)))
        if track is sampled.track:
            index = sampled.source.sample_nearby_index(track, sampled.indices[0], rng)
        return self._sampler.load_visible_patch(sampled.source, track, index) or sampled.later


def collate_identities(samples: list[IdentitySample]) -> IdentityBatch:
    crops = np.stack([crop for sample in samples for crop in sample.crops])
    return IdentityBatch(torch.from_numpy(crops), torch.tensor([each for sample in samples for each in sample.labels]))


def _crop_randomly(image: Image, rng: np.random.Generator) -> Image:
    """Small enough that all crops on it show nearly the same background."""
    side = math.ceil(min(image.shape[:2]) * rng.uniform(0.25, 0.8))
    top, left = (rng.integers(length - side + 1) for length in image.shape[:2])
    return image[top : top + side, left : left + side]


def _is_still(tracks: list[AnnotatedTrack]) -> bool:
    return len(tracks) == 1 and len(tracks[0].images) == 1
