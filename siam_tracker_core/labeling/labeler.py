"""Labels one recording, from its frames to the finished clip."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from siam_tracker_core.bundle import APPEARANCE_GRAPH, APPEARANCE_WEIGHTS, INT8_APPEARANCE_GRAPH, Bundle
from siam_tracker_core.common.geometry import validate_box
from siam_tracker_core.common.result import State
from siam_tracker_core.datasets.provenance import LabelProvenance, write_provenance
from siam_tracker_core.io.box_selection import select_box
from siam_tracker_core.io.frame_source import FrameSource, SourceFrame
from siam_tracker_core.io.prompts import Prompt, check_prompt_range
from siam_tracker_core.io.sources import open_frame_source
from siam_tracker_core.labeling.clip_directory import BOX_FILE, ClipDirectory, Sampling
from siam_tracker_core.labeling.object_selection import label_moving_objects
from siam_tracker_core.labeling.output import write_labels
from siam_tracker_core.labeling.passes import PassRunner
from siam_tracker_core.labeling.propagation import Labels, propagate_boxes
from siam_tracker_core.tracking.tracker import MultiTracker

DEFAULT_OBJECT_COUNT = 3

logger = logging.getLogger(__name__)


def label_recording(
    tracker: MultiTracker[int],
    sampling: Sampling,
    prompts: Sequence[Prompt],
    directory: Path,
    max_object_count: int = DEFAULT_OBJECT_COUNT,
    mouse_frame_number: int | None = None,
) -> dict[int, Labels]:
    """Writes a clip to `directory`, reusing the work of earlier runs there, and returns each target's labels.

    Without `prompts`, the user drags a box in frame `mouse_frame_number`; if that is None, motion selects the targets.
    """
    source = open_frame_source(Path(sampling.source), sampling.topic)
    if source.is_live:
        raise ValueError(f"{source.name} is live, and labelling tracks backwards: record it first")
    clip = ClipDirectory(directory, sampling, source)
    if not prompts and mouse_frame_number is not None:
        frame = _read_one_frame(source, mouse_frame_number)
        prompts = [Prompt(0, frame.number, select_box(frame.image))]
        logger.info("to resume or correct this run, add --box %s", prompts[0])
    check_prompt_range(prompts, sampling.first, sampling.end)
    height, width = _read_one_frame(source, sampling.first).image.shape[:2]
    for prompt in prompts:  # before the extraction, which may take minutes
        validate_box(prompt.box, width, height)

    provenance = _create_provenance(tracker.model.bundle)
    if not clip.earlier_record:
        write_provenance(directory, provenance, frames=clip.source_record)
    frames = clip.extract_frames({prompt.frame_number for prompt in prompts})
    numbers = {frame.number for frame in frames}
    if missing := [prompt for prompt in prompts if prompt.frame_number not in numbers]:
        if not clip.has_labels:
            clip.discard()
        raise ValueError(f"--box {missing[0]}: that frame is corrupt, or after the last, {max(numbers)}")

    if prompts:
        runner, target_ids = PassRunner(tracker, clip), sorted({prompt.target_id for prompt in prompts})
        targets = {
            key: propagate_boxes(runner, frames, [prompt for prompt in prompts if prompt.target_id == key])
            for key in target_ids
        }
    else:
        selected = label_moving_objects(tracker, clip, frames, max_object_count)
        prompts, targets = list(selected), {prompt.target_id: labels for prompt, labels in selected.items()}
    if not any(sum(label.state is State.TRACKING for label in labels.values()) > 1 for labels in targets.values()):
        if not (directory / BOX_FILE).exists():  # frames without labels would stop `train` on the other clips
            clip.discard()
        problem = "could follow no target beyond its first frame" if targets else "found no moving object"
        raise ValueError(f"{problem} in {source.name}: give {'another' if targets else 'a'} --box")

    boxes = [str(prompt) for prompt in prompts]
    if dropped := [box for box in clip.earlier_record.get("boxes", ()) if box not in boxes]:
        logger.warning("the labels of --box %s are replaced; give it again to have them back", dropped[0])
    write_labels(clip, frames, targets)
    write_provenance(directory, provenance, frames=clip.source_record, boxes=boxes)
    return targets


def _create_provenance(bundle: Bundle) -> LabelProvenance:
    """Without the appearance embedding, which different models share."""
    shared_files = (APPEARANCE_GRAPH, INT8_APPEARANCE_GRAPH, APPEARANCE_WEIGHTS)
    files = {name: digest for name, digest in bundle.files.items() if name not in shared_files}
    return LabelProvenance(bundle.directory.resolve().name, files)


def _read_one_frame(source: FrameSource, number: int) -> SourceFrame:
    with closing(source.read_frames(number)) as frames:
        if frame := next(frames, None):
            return frame
    raise ValueError(f"{source.name} has no usable frame from {number} on")
