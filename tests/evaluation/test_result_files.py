import shutil
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from siam_tracker_core.evaluation import BENCHMARKS
from siam_tracker_core.evaluation.submission import write_submission

from ..datasets.synthetic_clips import create_boxes, save_table
from .helpers import DATA_DIRECTORY, create_run, create_sequence

FIRST, SECOND = "10.0000,20.0000,16.0000,12.0000", "12.0000,20.0000,16.0000,12.0000"


@pytest.mark.parametrize(
    ("name", "path", "lines"),
    [
        ("otb", "clip.txt", [FIRST, SECOND]),
        ("clips", "clip.txt", [FIRST, "nan,nan,nan,nan"]),
        ("got10k", "clip/clip_001.txt", [FIRST, SECOND]),
        ("longterm", "longterm/clip/clip_001.txt", ["1", SECOND]),
        ("longterm", "longterm/clip/clip_001_confidence.value", ["", "0.250000"]),
        ("vot2018", "baseline/clip/clip_001.txt", ["1", SECOND]),
    ],
)
def test_each_benchmarks_own_files(tmp_path, name, path, lines):
    boxes, layout = create_boxes(2), BENCHMARKS[name].layout
    sequence = create_sequence(boxes)
    run = create_run(boxes, [1, 0], confidence=np.array([1, 0.25]), seconds=np.ones(2), codes=np.array([1, np.nan]))
    layout.write(tmp_path, sequence, run)
    assert (tmp_path / path).read_text().splitlines() == lines
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(layout.list_files(tmp_path, sequence))
    assert_array_equal(
        layout.read(tmp_path, sequence)[0].boxes[1], run.reported_boxes[1] if name == "clips" else boxes[1]
    )


def test_otb_results_count_from_one(tmp_path):
    sequence, layout = create_sequence([[0, 0, 5, 5]], origin=1), BENCHMARKS["otb"].layout
    layout.write(tmp_path, sequence, create_run(sequence.boxes))
    assert (tmp_path / "clip.txt").read_text() == "1.0000,1.0000,5.0000,5.0000\n"
    assert_array_equal(layout.read(tmp_path, sequence)[0].boxes, sequence.boxes)


@pytest.mark.parametrize(
    ("name", "file_name", "extra_lines", "skipped"),
    [("Jogging-1", "jogging.1.txt", 0, 0), ("Human4-2", "Human4.txt", 0, 0), ("Tiger1", "Tiger1.txt", 5, 5)],
)
def test_other_toolkits_otb_results(tmp_path, name, file_name, extra_lines, skipped):
    boxes = create_boxes(3 + extra_lines)
    save_table(tmp_path / file_name, boxes)
    sequence = create_sequence(boxes[-3:], name, skipped_image_count=skipped)
    assert_array_equal(BENCHMARKS["otb"].layout.read(tmp_path, sequence)[0].boxes, boxes[-3:])


@pytest.mark.parametrize("name", ["otb", "clips", "lasot", "got10k", "vot2018", "longterm"])
def test_missing_or_short_results_are_errors_that_name_the_file(tmp_path, name):
    benchmark, sequence = BENCHMARKS[name], create_sequence(create_boxes(3))
    path = benchmark.layout.get_box_file(tmp_path, sequence)
    with pytest.raises(FileNotFoundError, match=f"{path.name} is missing"):
        benchmark.score_stored([sequence], tmp_path)
    save_table(path, create_boxes(2))
    with pytest.raises(ValueError, match=f"{path.name} has 2 lines of results, but clip has 3 frames"):
        benchmark.score_stored([sequence], tmp_path)


def test_only_lasot_truncates_overlong_results(tmp_path):
    sequences = [create_sequence(create_boxes(3))]
    save_table(tmp_path / "clip.txt", create_boxes(4))
    assert BENCHMARKS["lasot"].score_stored(sequences, tmp_path).figures["precision"] == 1
    with pytest.raises(ValueError, match="has 4 lines"):
        BENCHMARKS["otb"].score_stored(sequences, tmp_path)


def test_a_single_pass_is_not_scored_as_a_run_with_resets(tmp_path):
    save_table(tmp_path / "baseline/clip/clip_001.txt", create_boxes(3))
    with pytest.raises(ValueError, match=r"clip_001\.txt has no line '1'"):
        BENCHMARKS["vot2018"].score_stored([create_sequence(create_boxes(3))], tmp_path / "baseline")


def test_submission_holds_checked_files_without_a_parent_directory(tmp_path):
    boxes, archive = create_boxes(3), tmp_path / "upload.zip"
    sequence, layout = create_sequence(boxes), BENCHMARKS["got10k-test"].layout
    layout.write(tmp_path, sequence, create_run(boxes, seconds=np.full(3, 0.5)))
    write_submission([sequence], tmp_path, archive)
    with zipfile.ZipFile(archive) as zip_file:
        assert zip_file.namelist() == ["clip/clip_001.txt", "clip/clip_time.txt"]
        assert_array_equal(np.loadtxt(zip_file.open("clip/clip_001.txt"), delimiter=","), boxes)
        assert_array_equal(np.loadtxt(zip_file.open("clip/clip_time.txt")), [0.5] * 3)

    layout.write(tmp_path, sequence, create_run(boxes, seconds=np.ones(2)))
    with pytest.raises(ValueError, match=r"clip_time\.txt has 2 times, expected 3"):
        write_submission([sequence], tmp_path, archive)
    boxes[1] = np.nan
    layout.write(tmp_path, sequence, create_run(boxes))
    with pytest.raises(ValueError, match=r"clip_001\.txt has no box for frame 2"):
        write_submission([sequence], tmp_path, archive)


@pytest.mark.parametrize(("name", "experiment"), [("vot2018", "baseline"), ("longterm", "longterm")])
def test_vot_toolkit_binary_results_read_as_its_text_results(tmp_path, name, experiment):
    """vot-toolkit 0.9.0 wrote both files from the same regions."""
    directory, sequence = tmp_path / experiment / "clip", create_sequence(create_boxes(5))
    shutil.copytree(DATA_DIRECTORY / "vot-toolkit", directory)
    (directory / "clip_001_confidence.value").write_text("\n1\n1\n0\n0\n")
    (expected,) = BENCHMARKS[name].layout.read(tmp_path, sequence)
    (directory / "clip_001.txt").unlink()
    (actual,) = BENCHMARKS[name].layout.read(tmp_path, sequence)
    assert actual.boxes[1:3].tolist() == [[12.5, 20, 16, 12], [12, 18, 20, 16]]
    for field in ("boxes", "found", "codes", "polygons"):
        assert_array_equal(getattr(actual, field), getattr(expected, field))


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda data: data[:-1], "is truncated"),
        (lambda data: b"", "is truncated"),
        (lambda data: b"1\n10,20,16,12\n", "is not a vot-toolkit trajectory"),
        (lambda data: data[:2] + b"\xff" * 4 + data[6:], "has 4294967295 results, but its sequence has 5 frames"),
        (lambda data: data[:11] + b"\x03" + data[12:], "frame 2: expected a box, 4 corners or a code, found a mask"),
    ],
)
def test_bad_binary_results_are_errors_that_name_the_cause(tmp_path, corrupt, cause):
    (tmp_path / "baseline/clip").mkdir(parents=True)
    data = (DATA_DIRECTORY / "vot-toolkit/clip_001.bin").read_bytes()
    (tmp_path / "baseline/clip/clip_001.bin").write_bytes(corrupt(data))
    with pytest.raises(ValueError, match=rf"clip_001\.bin,? {cause}"):
        BENCHMARKS["vot2018"].layout.read(tmp_path, create_sequence(create_boxes(5)))
