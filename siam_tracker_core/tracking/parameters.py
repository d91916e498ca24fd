"""The constants of each tracking component. Those that a user or a bundle may change are in TrackingSettings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MotionParameters:
    velocity_rate: float = 0.1  # of the velocity's running mean
    history_s: float = 0.5  # length of the trajectory that decides after a crossing
    coast_s: float = 1.0  # time constant with which an unseen object's velocity stops counting
    shrink_rate: float = 0.02  # of the anchor's size; slow, because a box also shrinks as its target is occluded
    reach: float = 2.0  # target sizes from the anchor at which a candidate's proximity falls to 1/e
    proximity_s: float = 2.0  # time without a clear view in which any proximity falls to 1/e


@dataclass(frozen=True)
class VerificationParameters:
    check_interval: int = 4  # frames between identity checks while nothing is in doubt
    check_below_ratio: float = 0.85  # of the mean score; a lower score is checked at once
    score_weight: float = 0.15  # similarity that a difference of one mean score is worth
    full_margin: float = 0.1  # similarity above the threshold that gives a support of 1
    lookalike_margin: float = 0.16  # a smaller difference in similarity does not tell two lookalikes apart
    proximity_weight: float = 0.75  # fraction of the regain threshold's excess that is waived at the anchor
    negative_weight: float = 0.35  # of the squared support against a candidate, so that a change of pose is outlasted
    min_fraction_in_frame: float = 0.4  # of the box; a target with less has left
    augmented_penalty: float = 0.1  # subtracted from the similarity with an augmented view
    min_distractor_score: float = 0.1


@dataclass(frozen=True)
class LearningParameters:
    gallery_size: int = 16  # of the target's views, and of its distractors
    nearest_count: int = 3  # views whose similarities are averaged, so that no single wrong view can decide
    probation_s: float = 1.33  # how long a new view must go unchallenged before it is trusted
    background_interval_s: float = 0.19  # between samples of what lies beside the target
    mean_score_rate: float = 0.05
    stale_below_ratio: float = 0.4  # of the mean score: a clear view that scores less refreshes the template at once


@dataclass(frozen=True)
class RedetectionParameters:
    wide_zoom: float = 1.7  # of the search around the anchor, for a jerk of the camera
    window_zoom: float = 1.3  # of the sliding windows; wider ones cover the frame sooner


MOTION = MotionParameters()
VERIFICATION = VerificationParameters()
LEARNING = LearningParameters()
REDETECTION = RedetectionParameters()
