"""The matching rules, with given similarities in place of the embedding's."""

import pytest

from siam_tracker_core import State, TrackingSettings
from siam_tracker_core.streaming.association import (
    Detection,
    DetectionAssociator,
    Relation,
    TrackSnapshot,
    suppress_duplicates,
)

BOX, LEFT, RIGHT, FAR = (100, 100, 40, 80), (85, 100, 40, 80), (115, 100, 40, 80), (400, 100, 40, 80)
SETTINGS = TrackingSettings(identity_above=0.5, regain_identity_above=0.7)
UPPER_HALF = (100, 100, 40, 38)
SAME, NESTED, NEW = Relation.SAME_APPEARANCE, Relation.NESTED, "new"


def associate(tracks, detections, similarities):
    """For each detection, its track's id and the relation, or NEW, or None if it is ignored."""

    def match_appearance(boxes, ids):
        return {key: [similarities[box] for box in boxes] for key in ids}

    matches, unmatched = DetectionAssociator(match_appearance, SETTINGS).associate(detections, tracks)
    outcomes = {match.detection: (key, match.relation) for key, match in matches.items()}
    return [outcomes.get(each, NEW if each in unmatched else None) for each in detections]


@pytest.mark.parametrize(
    ("state", "boxes", "similarities", "expected"),
    [
        pytest.param(State.TRACKING, [BOX, FAR], {}, [("a", Relation.AGREES), NEW], id="position alone"),
        pytest.param(State.TRACKING, [LEFT], {LEFT: 0.9, BOX: 0.7}, [("a", SAME)], id="drift"),
        pytest.param(State.TRACKING, [LEFT], {LEFT: 0.4, BOX: 0.3}, [None], id="a distractor in front"),
        pytest.param(State.TRACKING, [LEFT], {LEFT: 0.7, BOX: 0.9}, [None], id="a similar neighbor"),
        pytest.param(State.TRACKING, [UPPER_HALF], {UPPER_HALF: 0.4, BOX: 0.9}, [("a", NESTED)], id="a part"),
        pytest.param(State.DOUBTFUL, [BOX], {BOX: 0.6}, [("a", SAME)], id="confirmation"),
        pytest.param(State.DOUBTFUL, [BOX], {BOX: 0.4}, [None], id="no confirmation"),
        pytest.param(State.LOST, [BOX], {BOX: 0.6}, [NEW], id="a distractor on the last box"),
        pytest.param(State.LOST, [LEFT, RIGHT], {LEFT: 0.4, RIGHT: 0.8}, [NEW, ("a", SAME)], id="a return"),
        pytest.param(State.LOST, [LEFT, RIGHT], {LEFT: 0.82, RIGHT: 0.8}, [NEW, NEW], id="two equally similar"),
        pytest.param(State.LOST, [FAR], {}, [NEW], id="too far"),
    ],
)
def test_a_requested_target_matches_by_position_and_appearance(state, boxes, similarities, expected):
    tracks = {"a": TrackSnapshot(BOX, state, "", None)}
    assert associate(tracks, [Detection("", box, "person") for box in boxes], similarities) == expected


@pytest.mark.parametrize(
    ("detection", "similarity", "expected"),
    [
        pytest.param(Detection("7", FAR, "person"), 0.9, ("7", SAME), id="its id anywhere"),
        pytest.param(Detection("7", BOX, "person"), 0.4, NEW, id="its id on another object"),
        pytest.param(Detection("9", BOX, "person"), 0.9, NEW, id="another id"),
        pytest.param(Detection("7", BOX, "sign"), 0.9, NEW, id="another class"),
    ],
)
def test_a_detectors_lost_track_needs_its_id_class_and_appearance(detection, similarity, expected):
    tracks = {"7": TrackSnapshot(BOX, State.LOST, "person", "7")}
    assert associate(tracks, [detection], {detection.box: similarity}) == [expected]


def test_of_two_tracks_on_one_object_the_requested_one_is_matched():
    tracks = {
        "7": TrackSnapshot(BOX, State.TRACKING, "", "7"),
        "a": TrackSnapshot((102, *BOX[1:]), State.TRACKING, "", None),
    }
    assert associate(tracks, [Detection("7", BOX)], {}) == [("a", Relation.AGREES)]


def test_duplicates_are_suppressed_unless_their_ids_or_classes_differ():
    best, duplicate, other_class = (
        Detection("", BOX, "a", 0.9),
        Detection("", LEFT, "a", 0.6),
        Detection("", BOX, "b", 0.5),
    )
    assert suppress_duplicates([duplicate, other_class, best]) == [best, other_class]
    assert len(suppress_duplicates([Detection("1", BOX), Detection("2", LEFT)])) == 2
