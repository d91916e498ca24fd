"""The commands `import` and `ablate`."""

from pathlib import Path
from typing import Annotated

import typer

from siam_tracker_core.backends.availability import create_not_installed_error, is_installed
from siam_tracker_core.cli.train import ConfigName, DataDirectory, Overrides

DEFAULT_SAM2_CROP_PX = 448


def import_checkpoint(
    checkpoint: Annotated[
        str,
        typer.Argument(
            help="A SAM 2.1 checkpoint's name on the Hugging Face Hub, such as facebook/sam2.1-hiera-tiny, or its "
            "directory; or model.pth of siamrpn_r50_l234_dwxcorr or siamban_r50_l234."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The new bundle's directory.")],
    crop_px: Annotated[
        int | None,
        typer.Option(
            help="SAM 2.1: the search crop's side. Smaller is faster.", show_default=str(DEFAULT_SAM2_CROP_PX)
        ),
    ] = None,
    otb: Annotated[bool, typer.Option("--otb", help="Take the tracking constants of the _otb checkpoints.")] = False,
) -> None:
    """Turn a public SAM 2.1, SiamRPN++ or SiamBAN checkpoint into a bundle."""
    path = Path(checkpoint)
    if path.is_file() or path.suffix in (".pth", ".pt"):
        if crop_px is not None:
            raise ValueError("--crop-px is for SAM 2.1, which is imported from a directory or by name, not from a file")
        from siam_tracker_training.export import checkpoint_import

        bundle = checkpoint_import.import_checkpoint(path, out, otb)
    else:
        if otb:
            raise ValueError(f"--otb is for a SiamRPN++ or SiamBAN checkpoint file, and {checkpoint} is not a file")
        if not is_installed("transformers"):
            raise create_not_installed_error("transformers", "sam2")
        from siam_tracker_training.export.sam2_import import import_sam2

        bundle = import_sam2(checkpoint, out, DEFAULT_SAM2_CROP_PX if crop_px is None else crop_px)
    print(f"Wrote {bundle.origin['imported']} to {bundle.directory}")


def ablate(
    config: ConfigName,
    validation: Annotated[Path, typer.Option(help="The clips or benchmark to score each row on.")],
    overrides: Overrides = None,
    data: DataDirectory = None,
    benchmark: Annotated[str, typer.Option(help="The protocol, as for eval: clips, otb, vot2016, got10k.")] = "clips",
    tables: Annotated[
        list[str] | None, typer.Option("--table", help="losses, components or labels. Repeatable.", show_default="all")
    ] = None,
    seeds: Annotated[list[int] | None, typer.Option("--seed", help="Repeatable.", show_default="0, 1 and 2")] = None,
    out: Annotated[Path, typer.Option(help="The same command again resumes from here.")] = Path("runs/ablations"),
    workers: Annotated[int | None, typer.Option(min=1, help="Sequences at a time.", show_default="all cores")] = None,
) -> None:
    """Rerun the papers' ablations on a base config, and print our metrics beside theirs."""
    from siam_tracker_training.config import load_config

    base = load_config(config, overrides or (), data)
    from siam_tracker_training.ablations import run_ablations

    print(run_ablations(base, validation, out, tables, seeds, benchmark, workers), end="")
