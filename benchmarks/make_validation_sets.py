"""Writes the `objects` and `crowd` sets of docs/benchmarks.md, as clips with symbolic links to the frames.

python benchmarks/make_validation_sets.py OUTPUT_DIRECTORY --davis DAVIS --mot MOT15/train

DAVIS is the 2017 TrainVal download at 480p, with `ImageSets/2016` and `ImageSets/2017`. Needs Pillow.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from PIL import Image

from siam_tracker_core.io.box_files import UNSCORED_BOX
from siam_tracker_core.io.images import list_images

ABSENT_BOX = (np.nan,) * 4
MIN_OBJECT_SIDE_PX, MIN_MASK_AREA_PX = 16, 50
CROWD_VIDEOS, MAX_TRACKS_PER_VIDEO, MIN_TRACK_FRAMES = ("ETH-Sunnyday", "ADL-Rundle-8", "Venice-2"), 20, 40
# A track starts at its first CLEAR_FRAMES frames in which the person is this large, visible and far from the sides.
CLEAR_FRAMES, MIN_CLEAR_HEIGHT_PX, MIN_CLEAR_VISIBILITY, MIN_CLEAR_MARGIN_PX = 8, 80, 0.85, 20
MIN_SCORED_VISIBILITY = 0.5
# A track that ends this near a side has left the view: some unscored frames follow, and then absent ones.
EXIT_MARGIN_PX, EXIT_UNSCORED_FRAMES, EXIT_ABSENT_FRAMES = 5, 8, 40


class Clip(NamedTuple):
    name: str
    frame_paths: list[Path]
    boxes: np.ndarray


def compute_mask_box(mask: np.ndarray) -> tuple[float, ...]:
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    if not len(rows):
        return ABSENT_BOX
    box = columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]
    return box if mask.sum() >= MIN_MASK_AREA_PX else UNSCORED_BOX


def read_object_clips(davis: Path) -> Iterator[Clip]:
    """Each object of the DAVIS 2017 training clips that are not in DAVIS 2016."""

    def read_names(split: str) -> set[str]:
        return set((davis / "ImageSets" / f"{split}.txt").read_text().split())

    for name in sorted(read_names("2017/train") - read_names("2016/train") - read_names("2016/val")):
        frame_paths = list_images(davis / "JPEGImages/480p" / name)
        masks = [np.asarray(Image.open(davis / "Annotations/480p" / name / f"{path.stem}.png")) for path in frame_paths]
        for object_id in sorted(set(np.unique(masks[0])) - {0, 255}):
            boxes = np.array([compute_mask_box(mask == object_id) for mask in masks], float)
            if boxes[0, 2:].min() >= MIN_OBJECT_SIDE_PX:
                yield Clip(f"{name}-{object_id}", frame_paths, boxes)


def compute_visibility(row: np.ndarray, rows: np.ndarray) -> float:
    """The fraction of a MOT row's box that no nearer person's box covers. A box with a lower bottom edge is nearer."""
    x, y, width, height = row[2:6]
    visible = np.ones((32, 16), bool)
    xs, ys = x + (np.arange(16) + 0.5) / 16 * width, y + (np.arange(32) + 0.5) / 32 * height
    for left, top, other_width, other_height in rows[(rows[:, 0] == row[0]) & (rows[:, 1] != row[1]), 2:6]:
        if top + other_height > y + height:
            visible &= ~np.outer((ys > top) & (ys < top + other_height), (xs > left) & (xs < left + other_width))
    return float(visible.mean())


def read_person_clips(video: Path) -> Iterator[Clip]:
    frame_paths = list_images(video / "img1")
    frame_size = np.array(Image.open(frame_paths[0]).size)
    rows = np.loadtxt(video / "gt/gt.txt", delimiter=",")
    for person_id in np.unique(rows[:, 1]):
        track = rows[rows[:, 1] == person_id]
        top_left = np.clip(track[:, 2:4], 0, frame_size)
        boxes = np.hstack([top_left, np.clip(track[:, 2:4] + track[:, 4:6], 0, frame_size) - top_left])
        visibility = np.array([compute_visibility(row, rows) for row in track])
        visibility = visibility * boxes[:, 2:].prod(axis=1) / track[:, 4:6].prod(axis=1)
        # Some annotations are clipped to the image, so a box at its side may hold only a small part of the person.
        margins_px = np.minimum(boxes[:, 0], frame_size[0] - boxes[:, 0] - boxes[:, 2])
        is_clear = (visibility > MIN_CLEAR_VISIBILITY) & (margins_px >= MIN_CLEAR_MARGIN_PX)
        is_clear &= boxes[:, 3] >= MIN_CLEAR_HEIGHT_PX
        start = next((i for i in range(len(track)) if is_clear[i : i + CLEAR_FRAMES].all()), len(track))
        if len(track) - start < MIN_TRACK_FRAMES:
            continue
        indices = track[start:, 0].astype(int) - 1
        ground_truth = np.full((indices[-1] - indices[0] + 1, 4), UNSCORED_BOX, float)
        is_scored = visibility[start:, None] >= MIN_SCORED_VISIBILITY
        ground_truth[indices - indices[0]] = np.where(is_scored, boxes[start:], UNSCORED_BOX)
        if margins_px[-1] < EXIT_MARGIN_PX:
            exit_boxes = [UNSCORED_BOX] * EXIT_UNSCORED_FRAMES + [ABSENT_BOX] * EXIT_ABSENT_FRAMES
            ground_truth = np.vstack([ground_truth, exit_boxes])
        yield Clip(f"{video.name}-{int(person_id)}", frame_paths[indices[0] :], ground_truth)


def write_clip(clip: Clip, parent: Path) -> None:
    directory = parent / clip.name
    directory.mkdir(parents=True)
    for path in clip.frame_paths[: len(clip.boxes)]:
        (directory / path.name).symlink_to(path.resolve())
    np.savetxt(directory / "groundtruth.txt", clip.boxes[: len(clip.frame_paths)], "%.1f", ",")


def main(output_directory: Path, davis: Path | None = None, mot: Path | None = None) -> None:
    if not (davis or mot):
        raise typer.BadParameter("give --davis, --mot or both")
    if davis:
        for clip in read_object_clips(davis):
            write_clip(clip, output_directory / "objects")
    if mot:
        for video in CROWD_VIDEOS:
            longest_first = sorted(read_person_clips(mot / video), key=lambda each: -len(each.boxes))
            for clip in longest_first[:MAX_TRACKS_PER_VIDEO]:
                write_clip(clip, output_directory / "crowd")


if __name__ == "__main__":
    typer.run(main)
