"""A whole training run: resuming, logging, validation and checkpoints, ending with a bundle."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from siam_tracker_core.bundle import (
    APPEARANCE_WEIGHTS,
    SHIPPED_DIRECTORY,
    WEIGHTS,
    Bundle,
    check_destination,
    load_bundle,
)
from siam_tracker_core.evaluation import AnnotatedSequence, load_sequences
from siam_tracker_core.nn.graphs import load_network
from siam_tracker_training.config import TrainConfig, add_missing_defaults
from siam_tracker_training.engine.checkpoints import CHECKPOINT_NAME, load_checkpoint, save_checkpoint
from siam_tracker_training.engine.distillation import DistillationTask
from siam_tracker_training.engine.event_log import EventLog
from siam_tracker_training.engine.tasks import Task, create_task, inherit_slim, resolve_parent
from siam_tracker_training.engine.trainer import Trainer, create_accelerator
from siam_tracker_training.engine.validation import validate_model
from siam_tracker_training.export.checkpoint_export import restore_trained_model

# A run may resume with other values of these keys. Any other change would make it a different run.
RESUMABLE_KEYS = (
    "steps",
    "checkpoint_every",
    "validation",
    "validate_every",
    "tracking",
    "int8",
    "data.workers",
    "data.cache",
)
DISPLAYED_METRICS = ("loss", "iou", "accuracy")
METRIC_SMOOTHING = 0.95

logger = logging.getLogger(__name__)


def train(config: TrainConfig, output_directory: Path) -> Bundle:
    """Trains in `output_directory`, from its checkpoint if it has one, and exports to its subdirectory `bundle`."""
    bundle_directory, checkpoint_path = output_directory / "bundle", output_directory / CHECKPOINT_NAME
    check_destination(bundle_directory)
    accelerator = create_accelerator(config.mixed_precision)
    config, parent = resolve_parent(config)
    if parent and parent.directory.resolve() == bundle_directory.resolve():
        raise ValueError(f"this run would replace {parent.directory}, the bundle that it starts from")
    checkpoint = load_checkpoint(checkpoint_path) if checkpoint_path.exists() else None
    if checkpoint:
        config = inherit_slim(config, checkpoint["config"]["network"])  # a shipped parent changes with the release
        _check_same_run(
            add_missing_defaults(checkpoint["config"]), add_missing_defaults(asdict(config)), output_directory
        )
    sequences = load_sequences(Path(config.validation)) if config.validation else []
    task = _prepare_task(config, parent, is_resumed=checkpoint is not None)
    trainer = Trainer(config, task, accelerator)
    if checkpoint:
        trainer.load_state(checkpoint)
    if accelerator.is_main_process:
        if checkpoint:
            logger.info("resuming %s from step %d", output_directory, trainer.step)
        metadata = {
            "config": asdict(config),
            "processes": accelerator.num_processes,
            "calibration": task.create_calibration_inputs() if config.int8 else None,  # export needs no dataset
            **_describe_parent(config, parent),
        }
        _run_main_process(trainer, metadata, sequences, output_directory)
        restore_trained_model(trainer.get_state() | metadata).export(bundle_directory)
    else:
        for batch in trainer.iterate_batches():
            trainer.run_training_step(batch)
    accelerator.wait_for_everyone()
    accelerator.end_training()
    return load_bundle(bundle_directory)


def _prepare_task(config: TrainConfig, parent: Bundle | None, is_resumed: bool) -> Task:
    """A resumed run takes all weights from its checkpoint."""
    if config.distill_from and parent:
        task = DistillationTask(config, load_network(parent))
        if not is_resumed:
            task.initialize_stem(config.batch, config.steps)
        return task
    if is_resumed:
        return create_task(config)
    return create_task(config, parent, config.pretrained and not config.start_from)


def _describe_parent(config: TrainConfig, parent: Bundle | None) -> dict[str, Any]:
    """`started_from` goes into the bundle's origin. `parent` is the bundle whose other network export copies."""
    if not parent:
        return {"started_from": None, "parent": None}
    is_shipped = parent.directory.parent == SHIPPED_DIRECTORY
    name = parent.directory.name if is_shipped else str(parent.directory.resolve())
    if config.task == "tracker":  # a bundle without an embedding uses the shipped one
        started_from = {"weights": parent.files[WEIGHTS], **parent.origin}
        return {"started_from": started_from, "parent": name if parent.appearance and not is_shipped else None}
    digest = parent.find_appearance_bundle().files[APPEARANCE_WEIGHTS] if config.start_from else parent.files[WEIGHTS]
    return {"started_from": {"weights": digest}, "parent": name}


def _run_main_process(
    trainer: Trainer, metadata: dict[str, Any], sequences: list[AnnotatedSequence], output_directory: Path
) -> None:
    config = trainer.config
    event_log = EventLog(output_directory, trainer.step + 1)
    for metrics in _run_steps_with_progress(trainer):
        step, is_last = trainer.step, trainer.step == config.steps
        if is_last and isinstance(trainer.task, DistillationTask):
            trainer.task.update_norm_statistics()
        if step % config.checkpoint_every == 0 or is_last:
            save_checkpoint(output_directory / CHECKPOINT_NAME, trainer.get_state() | metadata)
        scalars = {f"train/{name}": value for name, value in metrics.items()}
        if sequences and (step % config.validate_every == 0 or is_last):
            model = restore_trained_model(trainer.get_state() | metadata)
            scores = validate_model(model, sequences, trainer.accelerator.device.type == "cuda")
            tqdm.write(f"step {step}: " + ", ".join(f"{name} {value:.3f}" for name, value in scores.items()))
            scalars |= {f"validation/{name}": value for name, value in scores.items()}
        event_log.add_scalars(step, scalars)


def _run_steps_with_progress(trainer: Trainer) -> Iterator[dict[str, float]]:
    smoothed: dict[str, float] = {}
    with tqdm(total=trainer.config.steps, initial=trainer.step, unit="step", mininterval=1, disable=None) as progress:
        for batch in trainer.iterate_batches():
            metrics = trainer.run_training_step(batch)
            for name in filter(metrics.__contains__, DISPLAYED_METRICS):
                previous = smoothed.get(name, metrics[name])
                smoothed[name] = METRIC_SMOOTHING * previous + (1 - METRIC_SMOOTHING) * metrics[name]
            progress.set_postfix(smoothed, refresh=False)
            progress.update()
            yield metrics


def _check_same_run(stored: Any, requested: Any, directory: Path, key: str = "") -> None:
    if key in RESUMABLE_KEYS or stored == requested:
        return
    if not (isinstance(stored, dict) and isinstance(requested, dict)):
        raise ValueError(f"{directory} holds a run with {key}={stored!r}, not {requested!r}: choose another directory")
    for name in stored | requested:
        _check_same_run(stored.get(name), requested.get(name), directory, f"{key}.{name}".lstrip("."))
