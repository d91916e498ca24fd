import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from siam_tracker_core.common.settings import CropOptions
from siam_tracker_core.imaging.crops import ArrayFrame, CropRegion, extract_crop, resample

PIXELS = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)


def test_a_region_at_full_scale_is_the_pixels_themselves():
    assert np.array_equal(extract_crop(ArrayFrame(PIXELS), CropRegion(20, 10, 64), 64), PIXELS[10:74, 20:84])


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(2, 100), st.floats(2, 100), st.floats(8, 150))
def test_each_crop_pixel_comes_from_the_middle_of_its_square(left, top, side):
    rows, columns = np.mgrid[:256, :256].astype(np.float32) + 0.5
    crop = resample(np.dstack([columns, rows]), CropRegion(left, top, side), 32)
    centers = (np.arange(32) + 0.5) * side / 32
    assert crop[5, :, 0] == pytest.approx(left + centers, abs=0.04)
    assert crop[:, 7, 1] == pytest.approx(top + centers, abs=0.04)


def test_beyond_the_frame_is_the_mean_color_of_the_rest():
    crop = extract_crop(ArrayFrame(PIXELS), CropRegion(-10, 60, 40), 40)
    assert np.array_equal(crop[:30, 10:], PIXELS[60:, :30])
    mean = PIXELS[60:, :30].mean((0, 1))
    assert np.abs(crop[:, :10] - mean).max() <= 0.5
    assert np.abs(crop[30:] - mean).max() <= 0.5


@pytest.mark.parametrize("corner", [(-500, -500), (500, 20), (20, 500)])
def test_a_region_wholly_outside_is_one_color(corner):
    crop = extract_crop(ArrayFrame(PIXELS), CropRegion(*corner, 50), 32)
    assert len(np.unique(crop.reshape(-1, 3), axis=0)) == 1


def test_gray_and_alpha_frames_give_bgr():
    region, gray = CropRegion(20, 10, 64), PIXELS[..., 1]
    assert np.array_equal(extract_crop(ArrayFrame(gray), region, 64), np.dstack([gray[10:74, 20:84]] * 3))
    assert np.array_equal(extract_crop(ArrayFrame(np.dstack([PIXELS, gray])), region, 64), PIXELS[10:74, 20:84])


def test_a_frame_with_reversed_channels_is_not_copied_whole():
    frame = np.zeros((2160, 3840, 3), np.uint8)
    frame[100:190, 200:320] = PIXELS
    tracemalloc.start()
    crop = extract_crop(ArrayFrame(frame[..., ::-1]), CropRegion(220, 110, 64), 64)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(crop, PIXELS[10:74, 20:84, ::-1])
    assert peak < frame.nbytes / 100


@pytest.mark.parametrize("step", [2, 3])
def test_supersampling_gives_each_crop_pixel_the_mean_of_its_square(step):
    frame, region = ArrayFrame(PIXELS), CropRegion(20, 10, 24 * step)
    means = PIXELS[10 : 10 + 24 * step, 20 : 20 + 24 * step].reshape(24, step, 24, step, 3).mean((1, 3))
    assert np.abs(extract_crop(frame, region, 24, CropOptions(supersampling=3)) - means).max() <= 0.5


def test_supersampling_keeps_a_line_that_falls_between_single_samples():
    pixels, region = np.zeros((96, 96), np.uint8), CropRegion(0, 0, 96)
    pixels[:, 30] = 255
    assert not extract_crop(ArrayFrame(pixels), region, 32).any()
    assert extract_crop(ArrayFrame(pixels), region, 32, CropOptions(supersampling=3))[:, 10] == pytest.approx(85)


@pytest.mark.parametrize(("side", "sampled_px"), [(10, 32), (40, 32), (64, 64), (5000, 96)])
def test_supersampling_takes_only_the_samples_that_it_needs_up_to_its_limit(side, sampled_px, monkeypatch):
    frame, requested_sides_px = ArrayFrame(PIXELS), []
    monkeypatch.setattr(
        frame, "sample", lambda region, px: requested_sides_px.append(px) or resample(PIXELS, region, px)
    )
    assert extract_crop(frame, CropRegion(0, 0, side), 32, CropOptions(supersampling=3)).shape == (32, 32, 3)
    assert requested_sides_px == [sampled_px]
