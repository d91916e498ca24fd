"""How well a bundle's appearance embedding tells an object from the others in its video, and how long it takes.

python benchmarks/appearance.py SEQUENCES [--model light] [--fp32]

Sequences named VIDEO-1, VIDEO-2 and so on show different objects of one video. Each object's first box is compared
with six later boxes of its own, and with six boxes of each other object. A condition changes only the later boxes.
"""

from collections.abc import Callable
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import typer

from siam_tracker_core.backends.cpu import create_session
from siam_tracker_core.bundle import APPEARANCE_GRAPH, DEFAULT_MODEL, INT8_APPEARANCE_GRAPH, load_bundle
from siam_tracker_core.common.arrays import Float32Array, Image
from siam_tracker_core.evaluation import load_sequences
from siam_tracker_core.imaging.box_crops import extract_box_crop
from siam_tracker_core.imaging.crops import ArrayFrame
from siam_tracker_core.io.images import list_images, read_image

LATER_BOX_COUNT = 6
TIMED_CALL_COUNT = 500
# Each is a box in fractions of the true one. The last lies beside the object, so it should be rejected.
BOX_CONDITIONS = {
    "unchanged": (0, 0, 1, 1),
    "box 25% larger": (-0.125, -0.125, 1.25, 1.25),
    "box 20% smaller": (0.1, 0.1, 0.8, 0.8),
    "box shifted by 20%": (0.2, 0, 1, 1),
    "box beside the object": (1.1, 0, 1, 1),
}
CROP_CONDITIONS: dict[str, Callable[[Image], np.ndarray]] = {
    "gain 0.3": lambda crop: cv2.convertScaleAbs(crop, alpha=0.3),
    "gain 2": lambda crop: cv2.convertScaleAbs(crop, alpha=2),
    "BGR gains 1.2, 0.8, 1.4": lambda crop: cv2.transform(crop, np.diag([1.2, 0.8, 1.4])),
    "grayscale": lambda crop: cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "Gaussian blur, sigma 2": lambda crop: cv2.GaussianBlur(crop, (0, 0), 2),
    "rotated by 90 degrees": lambda crop: cv2.resize(cv2.rotate(crop, cv2.ROTATE_90_CLOCKWISE), crop.shape[1::-1]),
}


def extract_crops(directory: Path, size: tuple[int, int]) -> tuple[list[str], dict[str, Image]]:
    """Each sequence's video, and for each condition (sequences * boxes, height, width, 3) crops."""
    videos, crops = [], {name: list[Image]() for name in BOX_CONDITIONS}
    for sequence in load_sequences(directory):
        videos.append(sequence.name.rpartition("-")[0])
        paths, visible = list_images(sequence.frames_path), np.flatnonzero(sequence.boxes[:, 2] > 0)
        for index in visible[np.linspace(0, len(visible) - 1, 1 + LATER_BOX_COUNT).astype(int)]:
            frame, (x, y, width, height) = ArrayFrame(read_image(paths[index])), sequence.boxes[index]
            for name, (dx, dy, x_scale, y_scale) in BOX_CONDITIONS.items():
                dx *= 1 if x < frame.size[0] / 2 or x_scale != 1 else -1  # towards the center of the frame
                box = (x + dx * width, y + dy * height, width * x_scale, height * y_scale)
                crops[name].append(extract_box_crop(frame, box, size))
    changed = {name: [change(crop) for crop in crops["unchanged"]] for name, change in CROP_CONDITIONS.items()}
    return videos, {name: np.stack(each) for name, each in (crops | changed).items()}


def main(sequences: Path, model: str = DEFAULT_MODEL, fp32: bool = False) -> None:
    bundle = load_bundle(model).find_appearance_bundle()
    session = create_session(bundle.read(APPEARANCE_GRAPH if fp32 else INT8_APPEARANCE_GRAPH))
    videos, crops = extract_crops(sequences, bundle.appearance_size)

    def embed(batch: Image) -> Float32Array:
        return np.concatenate([session.run(None, {"crops": crop[None]})[0] for crop in batch])

    first = embed(crops["unchanged"][:: 1 + LATER_BOX_COUNT])
    is_same = np.eye(len(videos), dtype=bool)
    is_distractor = np.equal.outer(videos, videos) & ~is_same
    threshold = None
    print("| Condition | ROC AUC | Accepted at 5% of distractors | Accepted at the unchanged threshold | Median |")
    print("| --- | --- | --- | --- | --- |")
    for name, batch in crops.items():
        later = embed(batch).reshape(len(videos), 1 + LATER_BOX_COUNT, -1)[:, 1:]
        similarities = np.einsum("id,jkd->ijk", first, later)
        same, distractors = similarities[is_same].ravel(), similarities[is_distractor].ravel()
        if threshold is None:
            threshold, strict_threshold = np.quantile(distractors, [0.95, 0.99])
            summary = (
                f"{len(same)} pairs of one object and {len(distractors)} with a distractor. "
                f"Unchanged, 5% of distractors exceed {threshold:.3f}; 1% exceed {strict_threshold:.3f}, "
                f"as do {(same > strict_threshold).mean():.0%} of the same object."
            )
        auc, accepted = (same[:, None] > distractors).mean(), (same > np.quantile(distractors, 0.95)).mean()
        print(f"| {name} | {auc:.3f} | {accepted:.0%} | {(same > threshold).mean():.0%} | {np.median(same):.2f} |")
    start_s = process_time()
    embed(np.repeat(crops["unchanged"][:1], TIMED_CALL_COUNT, 0))
    print(f"\n{summary} {(process_time() - start_s) / TIMED_CALL_COUNT * 1e3:.2f} ms of CPU time a crop.")


if __name__ == "__main__":
    typer.run(main)
