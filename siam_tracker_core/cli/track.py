"""The commands `track` and `demo`."""

import sys
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from siam_tracker_core import MultiTracker
from siam_tracker_core.bundle import DEFAULT_MODEL
from siam_tracker_core.cli.options import BackendName, ModelName, Settings, Threads, Topic, parse_settings
from siam_tracker_core.cli.signals import interrupt_on_termination
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.io import demo_clip
from siam_tracker_core.io.frame_source import DEFAULT_FPS, SourceFrame
from siam_tracker_core.io.playback import track_frames
from siam_tracker_core.io.prefetching import prefetch_frames
from siam_tracker_core.io.progress import show_progress
from siam_tracker_core.io.prompts import PROMPT_SYNTAX, Prompt, check_prompt_range, parse_prompts
from siam_tracker_core.io.sources import open_frame_source
from siam_tracker_core.io.writers import CsvWriter, FrameWriter, MaskWriter, check_outputs


def track(
    source: Annotated[
        str, typer.Argument(help="A video, an image directory, a bag, a stream URL or a camera's index.")
    ],
    boxes: Annotated[
        list[str] | None,
        typer.Option("--box", metavar=PROMPT_SYNTAX, help="A target, in frame --start or @FRAME. Repeatable."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="CSV file for the boxes.", show_default="standard output")] = None,
    video: Annotated[Path | None, typer.Option(help="Also write an annotated video.")] = None,
    masks: Annotated[Path | None, typer.Option(help="Also write masks, as ID/FRAME.png in this directory.")] = None,
    timestamps: Annotated[
        bool, typer.Option("--timestamps", help="Add each frame's time in seconds to the CSV.")
    ] = False,
    start: Annotated[int, typer.Option(min=0, help="The first frame, counted from 0.")] = 0,
    end: Annotated[int | None, typer.Option(min=0, help="The last frame.")] = None,
    topic: Topic = None,
    model: ModelName = DEFAULT_MODEL,
    backend: BackendName = "auto",
    threads: Threads = 1,
    settings: Settings = None,
) -> None:
    """Follow targets through frames. Without --box, select one with the mouse. Ctrl-C keeps what was tracked."""
    prompts = parse_prompts(boxes or (), start)
    check_prompt_range(prompts, start, end)
    check_outputs(Path(source), [path for path in (out, video) if path], masks)
    tracker: MultiTracker[int] = MultiTracker(model, backend, threads, parse_settings(settings))
    if masks and not tracker.model.has_masks:
        raise ValueError(f"--masks needs a model with masks, such as SAM 2.1, and {model} has none")
    frame_source = open_frame_source(source, topic)
    with interrupt_on_termination(), ExitStack() as stack:
        frames = stack.enter_context(closing(frame_source.read_frames(start, end)))
        if not frame_source.is_live:  # a live frame would age while it waits
            frames = stack.enter_context(closing(prefetch_frames(frames)))
        stop = frame_source.frame_count if end is None else end + 1
        steps = track_frames(tracker, show_progress(frames, stop and max(stop - start, 0)), prompts)
        # Before any output is opened, so that a rejected box replaces no earlier file.
        first_step = next(step for step in steps if step[1])
        if timestamps and first_step[0].time_s is None:
            raise ValueError(f"--timestamps needs times, and the images in {source} are not named by their Unix time")
        writers: list[FrameWriter] = [MaskWriter(masks).write_frame] if masks else []
        if video:
            from siam_tracker_core.io.video_writer import open_video_writer

            writers.append(
                stack.enter_context(open_video_writer(video, frame_source.fps or DEFAULT_FPS, first_step[0]))
            )
        stream = stack.enter_context(out.open("w", newline="")) if out else sys.stdout
        writers.insert(0, CsvWriter(stream, timestamps, frame_source.is_live).write_frame)
        for frame, results in chain([first_step], steps):
            for write_frame in writers:
                write_frame(frame, results)


def demo(
    out: Annotated[Path, typer.Option(help="The annotated video.")] = Path("demo.mp4"),
    model: ModelName = DEFAULT_MODEL,
    backend: BackendName = "auto",
) -> None:
    """Follow a rover through a clip that the package draws, and write an annotated video."""
    from siam_tracker_core.io.video_writer import open_video_writer

    check_outputs(None, [out])
    images, ground_truth = zip(*demo_clip.generate_demo_clip(), strict=True)
    frames = [SourceFrame(number, None, image) for number, image in enumerate(images)]
    steps = track_frames(MultiTracker(model, backend), show_progress(frames), [Prompt(0, 0, ground_truth[0])])
    ious, lost_flags = [], []
    with interrupt_on_termination(), open_video_writer(out, demo_clip.FPS, frames[0]) as write_frame:
        for (frame, results), true_box in zip(steps, ground_truth, strict=True):
            write_frame(frame, results)
            if true_box:
                ious.append(float(compute_iou(results[0].box, true_box)) * results[0].found)
            else:
                lost_flags.append(not results[0].found)
    print(f"Mean overlap with the true box: {sum(ious) / len(ious):.2f}")
    print(f"Reported lost in {sum(lost_flags)} of the {len(lost_flags)} frames that mostly hide it")
    print(f"Wrote {out}")
