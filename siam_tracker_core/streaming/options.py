"""The limits and switches of a StreamTracker. They may change between frames."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StreamOptions:
    max_targets: int = 32
    history_mb: int = 256
    answer_early: bool = False
    detection_min_score: float = 0.5
    detection_timeout_s: float = 1.0
    forget_after_frames: int = 90
