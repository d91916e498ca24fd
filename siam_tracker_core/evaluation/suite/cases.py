"""Chooses the runs of a suite: each sequence as it is, a sample of variants, and the split that each belongs to."""

import random
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

import numpy as np

from siam_tracker_core.datasets.sequence import AnnotatedSequence
from siam_tracker_core.evaluation.runs import find_start_index
from siam_tracker_core.evaluation.suite import variants
from siam_tracker_core.evaluation.suite.source_clips import SourceClip, group_by_source
from siam_tracker_core.evaluation.suite.variants import Variant

Item = TypeVar("Item")

SPLITS = ("tune", "confirm")
DEFAULT_FAMILY_FRAMES = 3000
MIN_CLIPS_TO_SPLIT_BY_CLIP = 8


class Target(NamedTuple):
    sequence: AnnotatedSequence
    clip: SourceClip
    set_name: str
    unit: str  # what the split and the bootstrap keep together: the clip, or in a set of few clips the sequence
    split: str


@dataclass(frozen=True, eq=False)
class Case:
    """One run of each tracker."""

    group: str  # the name of a set, or of a family of variants
    target: Target
    variant: Variant

    @property
    def key(self) -> str:
        """Identifies the case in stored results. The checksum of the ground truth exposes stale ones."""
        boxes = np.rint(np.nan_to_num(self.variant.boxes, nan=-1)).astype("<i8")
        return f"{self.target.set_name}/{self.variant.name} {zlib.crc32(boxes.tobytes()):08x}"


FAMILIES = ("pan-away", "pan-away-solo", "exposure", "color", "roll", "covered", "cut", "replays")


def create_cases(
    sets: Mapping[str, list[AnnotatedSequence]],
    groups: Collection[str] = (),
    splits: Collection[str] = SPLITS,
    family_frames: int = DEFAULT_FAMILY_FRAMES,
    seed: int = 0,
) -> list[Case]:
    """The cases of `groups`, by default of all sets and families. Each split gets half of `family_frames`.

    `seed` chooses the sequences of the variants. It does not change the split.
    """
    if reserved := sets.keys() & set(FAMILIES):
        raise ValueError(f"a set cannot be named {min(reserved)!r}, which is a family of variants; use NAME=DIRECTORY")
    for kind, names, known in (("group", groups, [*sets, *FAMILIES]), ("split", splits, SPLITS)):
        if unknown := set(names) - set(known):
            raise ValueError(f"unknown {kind} {min(unknown)!r}; choose from {', '.join(known)}")
    targets = [target for name, sequences in sets.items() for target in _assign_splits(name, sequences)]
    cases = [
        Case(target.set_name, target, variants.create_unchanged(target.sequence))
        for target in targets
        if target.split in splits and (not groups or target.set_name in groups)
    ]
    for family in FAMILIES:
        for split in splits if not groups or family in groups else ():
            orders = [_shuffle_targets([t for t in targets if (t.set_name, t.split) == (n, split)], seed) for n in sets]
            remaining_frames = family_frames / len(SPLITS)
            for case in _interleave(_create_family_cases(family, order, targets) for order in orders):
                remaining_frames -= len(case.variant)
                if remaining_frames < 0:
                    break
                cases.append(case)
    if not cases:
        raise ValueError(
            f"no sequence suits groups {', '.join(groups or sets)} in split {' or '.join(splits)}, "
            f"within {family_frames} frames for each family; docs/evaluation.md says what each family needs"
        )
    return cases


def _assign_splits(set_name: str, sequences: list[AnnotatedSequence]) -> Iterator[Target]:
    """In order of name, clips alternate between the splits. Where that leaves a split too few scenes, sequences do."""
    clips = group_by_source(sorted(sequences, key=lambda sequence: sequence.name))
    by_clip = len(clips) >= MIN_CLIPS_TO_SPLIT_BY_CLIP
    members = [(clip_index, clip, sequence) for clip_index, clip in enumerate(clips) for sequence in clip.sequences]
    for sequence_index, (clip_index, clip, sequence) in enumerate(members):
        find_start_index(sequence)  # reports a sequence without a box before any tracker runs
        unit_index = clip_index if by_clip else sequence_index
        yield Target(sequence, clip, set_name, f"{set_name}/{unit_index}", SPLITS[unit_index % len(SPLITS)])


def _shuffle_targets(targets: list[Target], seed: int) -> list[Target]:
    """A random order in which the clips take turns."""
    by_clip: dict[SourceClip, list[Target]] = {}
    for target in sorted(targets, key=lambda target: random.Random(f"{seed} {target.sequence.name!a}").random()):
        by_clip.setdefault(target.clip, []).append(target)
    return list(_interleave(by_clip.values()))


def _create_family_cases(family: str, targets: list[Target], all_targets: list[Target]) -> Iterator[Case]:
    case_count = 0
    for target in targets:
        if variant := _create_family_variant(family, target, case_count, all_targets):
            case_count += 1
            yield Case(family, target, variant)


def _create_family_variant(family: str, target: Target, case_index: int, all_targets: list[Target]) -> Variant | None:
    def select_kind(kinds: Collection[str]) -> str:
        return list(kinds)[case_index % len(kinds)]

    sequence = target.sequence
    match family:
        case "pan-away" if len(target.clip.sequences) > 1:
            return variants.create_pan_away(sequence, target.clip.align_other_boxes(sequence))
        case "pan-away-solo" if len(target.clip.sequences) == 1:
            return variants.create_pan_away(sequence)
        case "exposure":
            return variants.create_exposure_change(sequence, select_kind(variants.EXPOSURES))
        case "color":
            return variants.create_color_change(sequence, select_kind(variants.COLOR_MATRICES))
        case "roll":
            return variants.create_roll(sequence, select_kind(variants.ROLL_DEGREES))
        case "covered":
            return variants.create_covered(sequence)
        case "cut" if others := [other.sequence for other in all_targets if other.clip is not target.clip]:
            return variants.create_cut(sequence, random.Random(ascii(sequence.name)).choice(others))
        case "replays":
            return variants.create_replay(sequence, select_kind(variants.REPLAYS))
    return None


def _interleave(iterables: Iterable[Iterable[Item]]) -> Iterator[Item]:
    return (item for item in chain.from_iterable(zip_longest(*iterables)) if item is not None)
