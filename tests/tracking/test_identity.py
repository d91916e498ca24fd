"""The default model keeps its own target: among bystanders, through changes of light, and after a crossing."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest

from siam_tracker_core import State, Tracker
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.evaluation import run_one_pass
from siam_tracker_core.evaluation.suite import variants
from siam_tracker_core.imaging.crops import as_frame
from siam_tracker_core.inference.requests import AppearanceRequest
from siam_tracker_core.io.demo_clip import generate_demo_clip

from .scenes import create_background, draw_patches, track_patch


def compute_ious(model, variant):
    return compute_iou(run_one_pass(Tracker(model), variant).reported_boxes, variant.boxes)


@pytest.mark.parametrize(("name", "start_index"), [("person9", 105), ("Jogging-1", 0)])
def test_a_bystander_is_not_taken_during_a_long_pan_away(model, sequences, name, start_index):
    sequence = sequences[name]
    sequence = replace(sequence, boxes=sequence.boxes[start_index:], skipped_image_count=start_index)
    variant = variants.create_pan_away(sequence, hold_frames=300)
    run = run_one_pass(Tracker(model), variant)
    assert variant.absent.sum() > 300
    assert run.found[variant.absent].sum() <= 5
    assert compute_iou(run.reported_boxes[-1], variant.boxes[-1]) > 0.5


@pytest.mark.parametrize("kind", variants.EXPOSURES)
@pytest.mark.parametrize("name", ["Human8", "Jogging-1", "CarScale", "Dancer2"])
def test_the_target_is_found_soon_after_blank_frames_and_a_change_of_exposure(model, sequences, name, kind):
    variant = variants.create_exposure_change(sequences[name], kind)
    assert compute_ious(model, variant)[variant.change_index + 8 :].min() > 0.3


@pytest.mark.parametrize("kind", variants.COLOR_MATRICES)
@pytest.mark.parametrize("name", ["Human8", "Jogging-1", "CarScale", "Dog"])
def test_the_target_is_kept_through_a_change_of_color(model, sequences, name, kind):
    variant = variants.create_color_change(sequences[name], kind)
    # In the frame of the change itself, the score may fall below lost_below.
    assert np.delete(compute_ious(model, variant), variant.change_index).min() > 0.3


@pytest.mark.parametrize("kind", variants.ROLL_DEGREES)
@pytest.mark.parametrize("name", ["Dancer2", "FaceOcc1", "Surfer"])
def test_the_target_is_kept_while_the_camera_rolls(model, sequences, name, kind):
    assert compute_ious(model, variants.create_roll(sequences[name], kind)).min() > 0.1


def test_a_dark_target_matches_itself(model):
    frames, boxes = zip(*islice(generate_demo_clip(), 30), strict=True)
    requests = [AppearanceRequest(as_frame(frame), boxes[0]) for frame in (frames[0], frames[0] // 6)]
    bright, dark = model.compute_embeddings(requests)
    assert bright @ dark > model.bundle.tracking.sure_identity_above
    tracker = Tracker(model)
    tracker.init(frames[0] // 6, boxes[0])
    assert {tracker.update(frame // 6).state for frame in frames[1:]} == {State.TRACKING}


def test_an_inpainted_target_is_lost(model, sequences):
    sequence, tracker, found = sequences["Crossing"], Tracker(model), []
    for index, (frame, box) in enumerate(islice(zip(sequence.read_frames(), sequence.boxes, strict=True), 90)):
        if index >= 30:
            mask = np.zeros(frame.shape[:2], np.uint8)
            cv2.rectangle(mask, np.round(box + np.array([-3, -3, 6, 6])).astype(int).tolist(), 255, cv2.FILLED)
            frame = cv2.inpaint(frame, mask, 3, cv2.INPAINT_TELEA)
        found.append((tracker.update(frame) if index else tracker.init(frame, box)).found)
    assert all(found[:30])
    assert not any(found[34:])


@pytest.mark.parametrize("dy", [10, -10])
@pytest.mark.parametrize("seed", range(4))
def test_motion_keeps_the_target_when_an_equal_patch_crosses_it(model, seed, dy):
    background, tracker = create_background(seed), Tracker(model)
    paths = [((150 + 2 * step, 140, 20, 20), (290 - 2 * step, 140 + dy, 20, 20)) for step in range(70)]
    frames = [draw_patches(background, *(boxes[::-1] if seed % 2 else boxes), seed=seed) for boxes in paths]
    tracker.init(frames[0], paths[0][0])
    last = [tracker.update(frame) for frame in frames][-1]
    assert last.found
    assert compute_iou(last.box, paths[-1][0]) > 0.6


@pytest.mark.parametrize("mirrored", [False, True])
def test_the_box_leaves_a_crossing_with_its_own_person(model, sequences, mirrored):
    sequence = sequences["person9"]
    variant = variants.create_replay(sequence, "mirrored", None) if mirrored else sequence
    assert compute_ious(model, variant)[-1] > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_a_tiny_fast_target_is_followed(model, seed):
    boxes = [(20 + 30 * step, 150 + 2 * step, 13, 9) for step in range(40)]
    results = track_patch(Tracker(model), create_background(seed, (1280, 320)), boxes, seed)[10:]
    assert all(result.found for result in results)
    assert compute_iou([result.box for result in results], boxes[10:]).min() > 0.5


def test_a_similar_neighbor_is_not_reported_when_the_target_vanishes(model):
    background = draw_patches(create_background(0), (250, 120, 44, 40), seed=5)
    results = track_patch(Tracker(model), background, [(200, 120, 44, 40)] * 20 + [None] * 40)
    assert [result.found for result in results] == [True] * 20 + [False] * 40


def test_one_frame_is_not_enough_to_regain_a_target(model):
    box = (200, 120, 44, 40)
    results = track_patch(Tracker(model), create_background(0), [box] * 10 + ([None] * 10 + [box]) * 5 + [box] * 6)
    assert not any(result.found for result in results[12:-5])
    assert results[-1].found


def test_without_redetection_a_lost_target_stays_lost_at_no_cost(model, backend_calls):
    box, tracker = (200, 120, 44, 40), Tracker(model, settings={"redetect": 0})
    results = track_patch(tracker, create_background(0), [box] * 10 + [None] * 5)
    assert [result.found for result in (results[9], results[-1])] == [True, False]
    backend_calls.clear()
    assert not any(tracker.update(draw_patches(create_background(0), box)).found for _ in range(20))
    assert not backend_calls
