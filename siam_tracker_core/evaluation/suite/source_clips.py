"""Groups the sequences that share frames, and tracks them together so that each frame is decoded once."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from siam_tracker_core.common.arrays import Float64Array, Image
from siam_tracker_core.common.files import sort_naturally
from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.runs import OnePassRecorder, Run
from siam_tracker_core.evaluation.suite.variants import Variant, select_frames
from siam_tracker_core.evaluation.tracker_specs import TrackerSpec
from siam_tracker_core.io.images import ImageSequence


@dataclass(frozen=True, eq=False)
class SourceClip:
    """A video, or the images of one directory, which its sequences may reach through symbolic links."""

    frame_indices: dict[AnnotatedSequence, list[int]]  # for each frame of a sequence, its index in the clip
    images: list[Path]  # empty for a video

    @property
    def sequences(self) -> list[AnnotatedSequence]:
        return list(self.frame_indices)

    def align_other_boxes(self, sequence: AnnotatedSequence) -> Float64Array:
        """(K, N, 4): the boxes of the clip's K other sequences in the N frames of `sequence`, NaN where unknown."""
        others = [other for other in self.sequences if other is not sequence]
        boxes = np.full((len(others), max(map(max, self.frame_indices.values())) + 1, 4), np.nan)
        for row, other in zip(boxes, others, strict=True):
            row[self.frame_indices[other]] = other.boxes
        return boxes[:, self.frame_indices[sequence]]

    def decode_frames(self, indices: set[int]) -> Iterator[tuple[int, Image]]:
        """At least the frames at `indices`, in ascending order."""
        if self.images:
            ordered = sorted(indices)
            return zip(ordered, ImageSequence([self.images[index] for index in ordered]), strict=True)
        return enumerate(max(self.sequences, key=len).read_frames())


def group_by_source(sequences: list[AnnotatedSequence]) -> list[SourceClip]:
    """Raises if a sequence's images and boxes differ in number."""
    groups: dict[Path, dict[AnnotatedSequence, list[Path]]] = defaultdict(dict)
    for sequence in sequences:
        images = [path.resolve() for path in sequence.images]
        groups[images[0].parent if images else sequence.frames_path.resolve()][sequence] = images
    clips = []
    for group in groups.values():
        images = list(map(Path, sort_naturally({str(path) for paths in group.values() for path in paths})))
        positions = {path: index for index, path in enumerate(images)}
        frame_indices = {
            sequence: [positions[path] for path in paths] or list(range(len(sequence)))
            for sequence, paths in group.items()
        }
        clips.append(SourceClip(frame_indices, images))
    return clips


def run_variants(clip: SourceClip, variants: list[Variant], specs: list[TrackerSpec]) -> dict[Variant, list[Run]]:
    """One pass of each tracker over each variant. The passes advance together, in the order of the clip's frames."""
    schedule = []
    for variant in variants:
        indices = [clip.frame_indices[variant.source][index] for index in variant.source_indices]
        # A variant can process a frame once that frame and all of its earlier ones have been decoded.
        schedule += [(ready, variant, index) for ready, index in zip(accumulate(indices, max), indices, strict=True)]
    schedule.sort(key=lambda step: step[0])
    indices = [index for _, _, index in schedule]
    runs: dict[Variant, list[Run]] = {variant: [] for variant in variants}
    queue: deque[Image] = deque()
    passes = {variant: _track_variant(variant, specs, queue, runs[variant]) for variant in variants}
    decoded_frames = clip.decode_frames(set(indices))
    for (_, variant, _), frame in zip(schedule, select_frames(decoded_frames, indices), strict=True):
        queue.append(frame)
        if next(passes[variant]) == len(variant) - 1:
            del passes[variant]  # frees its trackers
    next(decoded_frames, None)  # after its last box, a video raises if it has more frames
    return runs


def _track_variant(variant: Variant, specs: list[TrackerSpec], queue: deque[Image], runs: list[Run]) -> Iterator[int]:
    """Each step takes one source frame from `queue`, gives it to all trackers, and yields its index in the variant."""
    recorders = [OnePassRecorder(spec.build(), variant) for spec in specs]
    runs += [recorder.run for recorder in recorders]
    for index, frame in enumerate(variant.transform(queue.popleft() for _ in range(len(variant)))):
        frame.flags.writeable = False  # other trackers and variants read it too
        for recorder in recorders:
            recorder.process_frame(index, frame)
        yield index
