"""MOTChallenge: `<clip>/img1/000001.jpg` and `<clip>/gt/gt.txt`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from siam_tracker_core.datasets.mot import MOT_FILE, read_mot_targets
from siam_tracker_core.io.images import list_images
from siam_tracker_training.data.readers.files import walk_directories
from siam_tracker_training.data.tracks import AnnotatedTrack


def read_mot(root: Path) -> Iterator[AnnotatedTrack]:
    for clip in walk_directories(root):
        if (clip / MOT_FILE).is_file():
            if not (images := list_images(clip / "img1")):
                raise FileNotFoundError(f"{clip / 'img1'} holds no images")
            names = [str(image) for image in images]
            for indices, boxes, _ in read_mot_targets(clip / MOT_FILE, images).values():
                if len(indices) > 1:
                    yield AnnotatedTrack([names[index] for index in indices.tolist()], boxes, category=str(clip))
