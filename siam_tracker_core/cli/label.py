"""The command `label`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from siam_tracker_core import MultiTracker, State
from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.cli.options import BackendName, ModelName, Settings, Threads, Topic, parse_settings
from siam_tracker_core.cli.signals import interrupt_on_termination
from siam_tracker_core.io.prompts import PROMPT_SYNTAX, parse_prompts
from siam_tracker_core.labeling.clip_directory import Sampling, get_clip_name
from siam_tracker_core.labeling.labeler import DEFAULT_OBJECT_COUNT, label_recording
from siam_tracker_core.labeling.output import SHEET_DIRECTORY


def label(
    source: Annotated[str, typer.Argument(help="A video, an image directory or a bag.")],
    boxes: Annotated[
        list[str] | None,
        typer.Option(
            "--box",
            metavar=PROMPT_SYNTAX,
            help="A target, in frame --start or @FRAME. Repeat for more targets; with a target's ID, it corrects that.",
        ),
    ] = None,
    start: Annotated[int | None, typer.Option(min=0, help="The frame of the boxes.", show_default="--first")] = None,
    out: Annotated[Path, typer.Option(help="The directory of clips. The same command again resumes.")] = Path("clips"),
    name: Annotated[
        str | None, typer.Option(help="The clip's directory in --out.", show_default="the source's name")
    ] = None,
    fps: Annotated[float | None, typer.Option(min=0.001, help="Frames to keep per second.", show_default="all")] = None,
    first: Annotated[int, typer.Option(min=0, help="The first frame to label, counted from 0.")] = 0,
    end: Annotated[int | None, typer.Option(min=0, help="The last frame to label.")] = None,
    objects: Annotated[
        int, typer.Option(min=1, help="Without --box: the maximum number of objects at a time.")
    ] = DEFAULT_OBJECT_COUNT,
    topic: Topic = None,
    model: ModelName = DEFAULT_MODEL,
    backend: BackendName = "auto",
    threads: Threads = 1,
    settings: Settings = None,
) -> None:
    """Make training clips by tracking boxes both ways. Without --box, a SAM 2.1 model selects moving objects."""
    if "://" in source:
        raise ValueError("labelling tracks backwards too, so it cannot read a URL: record or download it first")
    start_number = first if start is None else start
    prompts = parse_prompts(boxes or (), start_number)
    tracker: MultiTracker[int] = MultiTracker(model, backend, threads, parse_settings(settings))
    sampling = Sampling(str(Path(source).resolve()), topic, first, end, fps)
    directory = out / (name or get_clip_name(Path(source)))
    mouse_frame_number = None if tracker.model.has_masks and start is None else start_number
    with interrupt_on_termination():
        targets = label_recording(tracker, sampling, prompts, directory, objects, mouse_frame_number)
    for target_id, labels in targets.items():
        counts = Counter(each.state for each in labels.values())
        print(
            f"Target {target_id}: {counts[State.TRACKING]} frames labelled, {counts[State.LOST]} absent, "
            f"{counts[State.DOUBTFUL]} unsure and left out"
        )
    print(f"Wrote {directory}; check the images in {directory / SHEET_DIRECTORY}")
