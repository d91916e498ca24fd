"""How many pairs one core trains in a second, and the fraction of a step that generating them takes.

python benchmarks/training.py light DATA [NAME=VALUE]...

Exits with 1 if that fraction is a quarter or more.
"""

from itertools import islice
from pathlib import Path
from time import process_time
from typing import Annotated

import torch
import typer

from siam_tracker_training.config import load_config
from siam_tracker_training.engine.tasks import create_task, resolve_parent
from siam_tracker_training.engine.trainer import Trainer, create_accelerator

STEP_COUNT = 30


def main(config: str, data: Path, overrides: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    torch.set_num_threads(1)
    train_config, parent = resolve_parent(load_config(config, [*(overrides or ()), "data.workers=0"], data))
    trainer = Trainer(train_config, create_task(train_config, parent), create_accelerator(None))
    list(islice(trainer.iterate_batches(), STEP_COUNT + 1))  # fills the cache, as the first minutes of a run do
    batches, loading_s, training_s = trainer.iterate_batches(), 0.0, 0.0
    trainer.run_training_step(next(batches))
    for _ in range(STEP_COUNT):
        start_s = process_time()
        batch = next(batches)
        loaded_s = process_time()
        trainer.run_training_step(batch)
        loading_s, training_s = loading_s + loaded_s - start_s, training_s + process_time() - loaded_s
    pair_count, total_s = STEP_COUNT * train_config.batch, loading_s + training_s
    print(f"{pair_count / total_s:.0f} pairs a second")
    print(f"{loading_s / pair_count * 1e3:.1f} ms to generate one: {loading_s / total_s:.0%} of a step")
    raise typer.Exit(loading_s / total_s >= 0.25)


if __name__ == "__main__":
    typer.run(main)
