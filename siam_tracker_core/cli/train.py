"""The commands `train`, `pairs` and `export`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from siam_tracker_training.config import TrainConfig

ConfigName = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, or a shipped config such as finetune.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Changes to the config, such as steps=500.")
]
DataDirectory = Annotated[Path | None, typer.Option(help="The directory that the config's data paths start from.")]
RunDirectory = Annotated[Path, typer.Option(help="The run's directory. The same command again resumes it.")]
MAX_PAIR_COUNT = 1000


def train(
    config: ConfigName, overrides: Overrides = None, data: DataDirectory = None, out: RunDirectory = Path("runs/run")
) -> None:
    """Train or fine-tune a network. The run ends with a bundle in OUT/bundle."""
    train_config = _load_config(config, overrides, data)
    from siam_tracker_training.engine import loop

    bundle = loop.train(train_config, out)
    if os.environ.get("RANK", "0") == "0":  # torchrun starts this command once for each process
        print(f"Wrote {bundle.directory}")


def pairs(
    config: ConfigName,
    overrides: Overrides = None,
    data: DataDirectory = None,
    out: Annotated[Path, typer.Option(help="The image file.")] = Path("pairs.png"),
    count: Annotated[int, typer.Option(min=1, max=MAX_PAIR_COUNT, help="How many pairs.")] = 40,
) -> None:
    """Draw sample training pairs, to check the data before a long run."""
    train_config = _load_config(config, overrides, data)
    from PIL import Image

    from siam_tracker_training.data.contact_sheet import create_contact_sheet
    from siam_tracker_training.engine.tasks import create_task, resolve_parent

    dataset = create_task(resolve_parent(train_config)[0]).dataset
    Image.fromarray(create_contact_sheet([dataset[index] for index in range(count)])[..., ::-1]).save(out)
    print(f"Wrote {out}")


def export(
    sources: Annotated[
        list[Path], typer.Argument(help="A checkpoint, a run's directory or a bundle. Several are averaged.")
    ],
    out: Annotated[Path, typer.Option(help="The new bundle's directory.")],
    compact: Annotated[bool, typer.Option(help="Store filters in FP16, at half the size.")] = False,
    weight: Annotated[list[float] | None, typer.Option(help="A source's weight in the mean; once for each.")] = None,
    box_scale: Annotated[float, typer.Option(help="A factor on the sides of every predicted box.")] = 1.0,
) -> None:
    """Export weights as a bundle, after checking its graphs against torch."""
    from siam_tracker_training.export.checkpoint_export import export_sources

    print(f"Wrote {export_sources(sources, out, compact, weight, box_scale).directory}")


def _load_config(config: str, overrides: list[str] | None, data: Path | None) -> "TrainConfig":
    from siam_tracker_training.config import load_config

    return load_config(config, overrides or (), data)
