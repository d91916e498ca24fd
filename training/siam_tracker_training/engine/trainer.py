"""The optimization steps of one run, on Accelerate."""

from __future__ import annotations

import os
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import cv2
import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from torch.utils.data import DataLoader

from siam_tracker_training.config import TrainConfig
from siam_tracker_training.engine.optimizer import (
    apply_lr_schedule,
    build_optimizer,
    freeze_modules,
    load_optimizer_state,
)
from siam_tracker_training.engine.precision import keep_narrow_convolutions_in_fp32
from siam_tracker_training.engine.tasks import Task

MAX_SKIPPED_STEPS = 20  # consecutive; FP16 skips about 12 while it finds its loss scale
MAX_DEFAULT_WORKERS = 8
PROCESS_GROUP_TIMEOUT = timedelta(hours=3)  # the other processes wait while the main one validates and exports


def create_accelerator(mixed_precision: str | None) -> Accelerator:
    has_gpu = torch.cuda.is_available()
    default_precision = ("bf16" if torch.cuda.is_bf16_supported() else "fp16") if has_gpu else "no"
    handlers = [InitProcessGroupKwargs(timeout=PROCESS_GROUP_TIMEOUT)]
    return Accelerator(mixed_precision=mixed_precision or default_precision, cpu=not has_gpu, kwargs_handlers=handlers)


class Trainer:
    def __init__(self, config: TrainConfig, task: Task, accelerator: Accelerator) -> None:
        self.config, self.task, self.accelerator = config, task, accelerator
        self.network = network = task.network.to(memory_format=torch.channels_last).train()
        self.step = 0
        self._skipped_step_count = 0
        for module in freeze_modules(network, config.optimiser.frozen):
            module.eval()
        if accelerator.mixed_precision == "bf16" and accelerator.device.type == "cpu":
            keep_narrow_convolutions_in_fp32(network)
        self._model, self._optimizer = accelerator.prepare(network, build_optimizer(config.optimiser, network))

    def get_state(self) -> dict[str, Any]:
        scaler = self.accelerator.scaler
        return {
            "step": self.step,
            "weights": self.network.state_dict(),
            "optimiser": self._optimizer.state_dict(),
            "scaler": scaler.state_dict() if scaler else None,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.network.load_state_dict(state["weights"])
        load_optimizer_state(self._optimizer, state["optimiser"])
        if self.accelerator.scaler and state["scaler"]:
            self.accelerator.scaler.load_state_dict(state["scaler"])

    def iterate_batches(self) -> Iterator[Any]:
        """This process's batch for each remaining step."""
        size, process_count, rank = self.config.batch, self.accelerator.num_processes, self.accelerator.process_index
        starts = (size * (step * process_count + rank) for step in range(self.step, self.config.steps))
        on_gpu, workers = self.accelerator.device.type == "cuda", self.config.data.workers
        cv2.setNumThreads(0)  # crops are too small to gain from threads
        yield from DataLoader(
            self.task.dataset,
            batch_sampler=(list(range(start, start + size)) for start in starts),
            collate_fn=self.task.collate,
            num_workers=on_gpu * min(MAX_DEFAULT_WORKERS, os.cpu_count() or 1) if workers is None else workers,
            pin_memory=on_gpu,
        )

    def run_training_step(self, batch: Any) -> dict[str, float]:
        """The step's metrics. A step whose gradients are not finite changes nothing and has no metrics."""
        batch = batch._make(tensor.to(self.accelerator.device, non_blocking=True) for tensor in batch)
        previous_buffers = [buffer.clone() for buffer in self.network.buffers()]
        metrics = self.task.compute_losses(self._model, batch)
        self.accelerator.backward(metrics["loss"])
        apply_lr_schedule(self._optimizer, self.config.optimiser, self.step / self.config.steps)
        norm = self.accelerator.clip_grad_norm_(self.network.parameters(), self.config.optimiser.gradient_limit)
        is_finite = bool(norm.isfinite())
        if is_finite or self.accelerator.scaler:  # the scaler skips by itself, and must see the overflow
            self._optimizer.step()
        self._optimizer.zero_grad()
        self.step += 1
        self._skipped_step_count = 0 if is_finite else self._skipped_step_count + 1
        if is_finite:
            return {name: value.item() for name, value in metrics.items()}
        for buffer, previous in zip(self.network.buffers(), previous_buffers, strict=True):
            buffer.copy_(previous)
        if self._skipped_step_count >= MAX_SKIPPED_STEPS:
            raise ValueError(f"the gradients were not finite {MAX_SKIPPED_STEPS} steps in a row: lower optimiser.rate")
        return {}
