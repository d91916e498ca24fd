"""Training pairs for the tracker network, as a torch dataset."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from siam_tracker_training.config import DataConfig
from siam_tracker_training.data.pair_generator import Pair, PairGenerator
from siam_tracker_training.data.sampling import WeightedSampler


class PairBatch(NamedTuple):
    templates: Tensor  # (M, side, side, 3) uint8: one for each pair, then the template updates that some have
    template_sizes: Tensor  # (M, 2)
    searches: Tensor  # (N, side, side, 3) uint8
    boxes: Tensor  # (N, 4) corners; meaningless where absent
    present: Tensor  # (N,) bool
    blends: Tensor  # (N, M): each crop's weight in each pair's template


class PairDataset(Dataset[Pair]):
    """Pair i depends only on the seed and i, which makes resuming exact for any number of workers."""

    def __init__(self, config: DataConfig, template_px: int, search_px: int, seed: int) -> None:
        self.sampler = WeightedSampler(config, template_px)
        self._augment, self._sides, self._seed = config.augment, (template_px, search_px), seed

    def __getitem__(self, index: int) -> Pair:
        rng = np.random.default_rng([self._seed, index])
        return PairGenerator(self.sampler, self._augment, *self._sides, rng).generate_pair()

    def generate_pairs(self, count: int) -> list[Pair]:
        return [self[index] for index in range(count)]


def collate_pairs(pairs: list[Pair]) -> PairBatch:
    boxes = torch.tensor([pair.box or (0, 0, 1, 1) for pair in pairs], dtype=torch.float32)
    boxes[:, 2:] += boxes[:, :2]
    updates = {row: pair.update for row, pair in enumerate(pairs) if pair.update}
    blends = torch.eye(len(pairs), len(pairs) + len(updates))
    for column, (row, update) in enumerate(updates.items(), len(pairs)):
        blends[row, row], blends[row, column] = 1 - update.weight, update.weight
    crops = [pair.template for pair in pairs] + [update.crop for update in updates.values()]
    sizes = [pair.template_size for pair in pairs] + [update.size for update in updates.values()]
    return PairBatch(
        torch.from_numpy(np.stack(crops)),
        torch.tensor(sizes, dtype=torch.float32),
        torch.from_numpy(np.stack([pair.search for pair in pairs])),
        boxes,
        torch.tensor([pair.box is not None for pair in pairs]),
        blends,
    )
