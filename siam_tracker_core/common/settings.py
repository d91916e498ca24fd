"""The tracker's constants. A bundle stores its own; the defaults hold for any that it or its config leaves out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple


class CropOptions(NamedTuple):
    """The tracking settings of the same names."""

    brighten_to: float = 0
    supersampling: int = 1


# Bundles and configs may store these; loading drops them.
REMOVED_SETTINGS = frozenset({"colour_limit", "echo_above", "reframing"})


def _setting(default: float, low: float, high: float, meaning: str) -> Any:
    return field(default=default, metadata={"low": low, "high": high, "meaning": meaning})


@dataclass(frozen=True)
class TrackingSettings:
    """Each field's metadata holds its range (`low`, `high`) and its `meaning`."""

    window_influence: float = _setting(0.8, 0, 1, "Higher prefers candidates near the expected position.")
    change_penalty: float = _setting(0.2, 0, 10, "Higher prefers candidates of the last size and aspect ratio.")
    size_rate: float = _setting(0.8, 0, 1, "Higher follows changes of size faster, and jitters more.")
    size_correction: float = _setting(0, 0, 1, "Fraction of the size bias, measured by init, to remove; 0 is off.")
    size_hold: float = _setting(0, 0, 1, "Fraction of a small change from the first size to leave out; 0 is off.")
    sure_above: float = _setting(0.2, 0, 1, "Score below which the target is doubtful.")
    lost_below: float = _setting(0.05, 0, 1, "Score below which the target is lost; 0 turns all loss detection off.")
    dip_share: float = _setting(0.7, 0, 1, "Scores below this ratio of the mean score count against it; 0 is off.")
    regain_above: float = _setting(0.2, 0, 1, "Score that a candidate needs in a re-detection search.")
    identity_above: float = _setting(0.42, 0, 1, "Appearance similarity that the followed candidate needs.")
    regain_identity_above: float = _setting(0.62, 0, 1, "Similarity that a candidate needs far from the track.")
    sure_identity_above: float = _setting(0.7, 0, 1, "Similarity below which the target is doubtful.")
    distractor_margin: float = _setting(-0.06, -1, 1, "Similarity by which a candidate must beat distractors.")
    confirm_s: float = _setting(0.1, 0.01, 10, "Seconds of evidence that it takes to regain or to lose a target.")
    redetect: int = _setting(1, 0, 1, "1 searches for a lost target; 0 leaves it lost until the next init.")
    brighten_to: float = _setting(130, 0, 255, "Crops with no highlights at this level are brightened; 0 is off.")
    supersampling: int = _setting(1, 1, 8, "Maximum samples along a crop pixel's side, for large targets; 1 is off.")
    adjust_above: float = _setting(0.2, 0, 1, "TA-Siam's alpha: the minimum score for a template adjustment.")
    adjust_every: int = _setting(6, 1, 10_000, "TA-Siam's f: the minimum number of frames between adjustments.")
    adjust_rate: float = _setting(0.25, 0, 1, "TA-Siam's lambda: the new view's weight in the template; 0 is off.")
    first_share: float = _setting(0.55, 0, 1, "The first template's lasting weight. Higher drifts and adapts less.")

    def __post_init__(self) -> None:
        for each in fields(self):
            value, low, high = getattr(self, each.name), each.metadata["low"], each.metadata["high"]
            is_integer = each.type == "int"
            if not isinstance(value, Real) or not low <= float(value) <= high or (is_integer and float(value) % 1):
                kind = "an integer" if is_integer else "a number"
                raise ValueError(f"setting {each.name} must be {kind} from {low} to {high}, got {value!r}")
            object.__setattr__(self, each.name, int(float(value)) if is_integer else float(value))

    @property
    def detects_loss(self) -> bool:
        return self.lost_below > 0

    @property
    def uses_distractors(self) -> bool:
        return self.distractor_margin > -1

    @cached_property
    def crop_options(self) -> CropOptions:
        return CropOptions(self.brighten_to, self.supersampling)

    def override(self, values: Mapping[str, Any]) -> TrackingSettings:
        names = [each.name for each in fields(self)]
        if removed := sorted(REMOVED_SETTINGS & values.keys()):
            raise ValueError(f"setting {removed[0]} no longer exists: leave it out (see CHANGELOG.md)")
        if unknown := [name for name in values if name not in names]:
            raise ValueError(f"unknown setting {unknown[0]!r}: choose from {', '.join(names)}")
        return replace(self, **values)
