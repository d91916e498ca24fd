"""Gathers the commands, and turns the errors that users can cause into one line."""

import logging
import sys

import typer

from siam_tracker_core.backends import BackendUnavailableError
from siam_tracker_core.cli import bench, deploy, evaluate, label, papers, suite, track, train

TRAINING_MODULES = (
    "accelerate",
    "omegaconf",
    "onnx",
    "PIL",
    "platformdirs",
    "safetensors",
    "tensorboard",
    "timm",
    "torch",
    "yaml",
)

app = typer.Typer(
    help="Give a robot one box, and it follows that object through its camera stream.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(track.demo)
app.command()(track.track)
app.command()(label.label)
app.command()(bench.bench)
app.command("eval")(evaluate.evaluate)
app.command()(evaluate.score)
app.command("suite")(suite.run_suite_command)
app.command("tune")(suite.run_tune_command)
app.command()(train.train)
app.command()(train.pairs)
app.command()(train.export)
app.command("import")(papers.import_checkpoint)
app.command()(papers.ablate)
app.command()(deploy.build_engine)
app.command()(deploy.doctor)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    for package in ("siam_tracker_core", "siam_tracker_training"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app()
    except (ValueError, OSError, BackendUnavailableError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name == "av":
            sys.exit("error: video needs PyAV: run pip install av")
        if error.name not in TRAINING_MODULES:
            raise
        sys.exit(f'error: this needs {error.name}: run pip install ".[train]" in the project\'s directory')
