"""Trains the slim form of a light network to reproduce the activations and outputs of the full one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from siam_tracker_core.nn import Candidates
from siam_tracker_core.nn.losses import BoxPair
from siam_tracker_training.config import TrainConfig
from siam_tracker_training.data.pairs import PairBatch
from siam_tracker_training.engine.stem_fitting import fit_stem
from siam_tracker_training.engine.tasks import TrackerTask

STEM_LAYER = "backbone.early"
MATCHED_LAYERS = (STEM_LAYER, "join", "before")
MAX_STEM_BATCH_COUNT = 100
STATISTICS_PAIR_COUNT = 192
SCORE_WEIGHT, BOX_WEIGHT = 2.0, 4.0  # beside the mean relative error of the activations


class DistillationTask(TrackerTask):
    """It uses the pairs, and none of their labels."""

    def __init__(self, config: TrainConfig, teacher: nn.Module) -> None:
        torch.manual_seed(config.seed)
        super().__init__(config, None, pretrained=False)
        self._teacher = teacher.eval().requires_grad_(False).to(memory_format=torch.channels_last)
        source = teacher.state_dict()
        for name, tensor in self.network.state_dict().items():
            if name in source and source[name].shape == tensor.shape:
                tensor.copy_(source[name])

    def initialize_stem(self, batch_size: int, step_count: int) -> None:
        """Fits the new layers alone, as their random outputs would undo what the later ones have learned."""
        with _record_calls(self._teacher, [STEM_LAYER]) as calls:
            for start in range(0, min(step_count, MAX_STEM_BATCH_COUNT) * batch_size, batch_size):
                self.run_model(self._teacher, self._create_batch(start, batch_size))
        fit_stem(self.network.get_submodule(STEM_LAYER), calls, step_count)

    @torch.no_grad()
    def update_norm_statistics(self) -> None:
        """Keeps the outputs, and makes the running statistics the true ones, which fine-tuning normalizes by."""
        norms = [layer for layer in self.network.modules() if isinstance(layer, nn.BatchNorm2d)]
        batch = self._create_batch(0, STATISTICS_PAIR_COUNT)
        batch = PairBatch(*(tensor.to(self.network.priors.device) for tensor in batch))
        statistics = {}

        def record_statistics(norm: nn.Module, inputs: tuple[Tensor]) -> None:
            statistics[norm] = torch.var_mean(inputs[0].float(), (0, 2, 3))  # the search crops' come last

        with ExitStack() as hooks:
            for norm in norms:
                hooks.enter_context(norm.register_forward_pre_hook(record_statistics))
            self.run_model(self.network.eval(), batch)
        for norm in norms:
            (variance, mean), state = statistics[norm], norm.state_dict()
            gain = norm.weight / (state["running_var"] + norm.eps).sqrt()
            norm.bias.add_(gain * (mean - state["running_mean"]))
            norm.weight.copy_(gain * (variance + norm.eps).sqrt())
            norm.load_state_dict(state | {"running_mean": mean, "running_var": variance})

    def compute_losses(self, model: nn.Module, batch: PairBatch) -> dict[str, Tensor]:
        self.network.eval()  # the teacher's outputs come from running statistics, not from the batch's
        self._teacher.to(batch.searches.device)
        with _record_calls(self._teacher, MATCHED_LAYERS) as expected_calls:
            expected = self.run_model(self._teacher, batch)
        with _record_calls(self.network, MATCHED_LAYERS) as calls:
            outputs = self.run_model(model, batch)
        errors = [
            functional.mse_loss(output.float(), target) / target.var()
            for (_, output), (_, target) in zip(calls, expected_calls, strict=True)
        ]
        output_loss, metrics = _compare_candidates(outputs, expected)
        activation_loss = torch.stack(errors).mean()
        return {"loss": output_loss + activation_loss, "activations": activation_loss, **metrics}

    def _create_batch(self, start_index: int, pair_count: int) -> PairBatch:
        return self.collate([self.dataset[start_index + row] for row in range(pair_count)])


@contextmanager
def _record_calls(network: nn.Module, layer_names: Sequence[str]) -> Iterator[list[tuple[Tensor, Tensor]]]:
    """Gives a list that receives the input and the output of each call of those layers."""
    calls: list[tuple[Tensor, Tensor]] = []
    with ExitStack() as hooks:
        for layer in map(network.get_submodule, layer_names):
            hooks.enter_context(
                layer.register_forward_hook(lambda _, inputs, output: calls.append((inputs[0], output)))
            )
        yield calls


def _compare_candidates(candidates: Candidates, expected: Candidates) -> tuple[Tensor, dict[str, Tensor]]:
    """A box counts by the root of the teacher's score, so a weak candidate keeps its box too."""
    assert candidates.overlap_logits is not None
    assert expected.overlap_logits is not None
    weights = expected.compute_scores().sqrt()
    weights = weights / weights.sum()
    ious = BoxPair(candidates.boxes.flatten(0, 1).float(), expected.boxes.flatten(0, 1)).iou.view_as(weights)
    score_loss = _compute_divergence(candidates.logits, expected.logits).sum(1).mean()
    overlap_loss = (weights * _compute_divergence(candidates.overlap_logits, expected.overlap_logits)).sum()
    iou = (weights * ious).sum()
    return SCORE_WEIGHT * (score_loss + overlap_loss) + BOX_WEIGHT * (1 - iou), {"iou": iou, "score": score_loss}


def _compute_divergence(logits: Tensor, expected_logits: Tensor) -> Tensor:
    """The Kullback-Leibler divergence between two Bernoulli distributions."""
    probabilities = expected_logits.sigmoid()
    cross_entropy, entropy = (
        functional.binary_cross_entropy_with_logits(each.float(), probabilities, reduction="none")
        for each in (logits, expected_logits)
    )
    return cross_entropy - entropy
