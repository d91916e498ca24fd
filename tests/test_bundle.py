import json
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from siam_tracker_core import Model, Tracker, TrackingSettings
from siam_tracker_core.bundle import (
    APPEARANCE_GRAPH,
    MANIFEST,
    SEARCH_GRAPH,
    TEMPLATE_GRAPH,
    list_shipped_models,
    load_bundle,
)
from siam_tracker_core.common.geometry import compute_iou
from siam_tracker_core.common.settings import REMOVED_SETTINGS
from siam_tracker_core.imaging.crops import ArrayFrame
from siam_tracker_core.inference.requests import AppearanceRequest
from siam_tracker_core.io.demo_clip import generate_demo_clip
from siam_tracker_training.config import load_config


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(load_bundle().directory, tmp_path / "modèle 1")


def edit_manifest(directory, **changes):
    path = directory / MANIFEST
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


@pytest.mark.parametrize("name", list_shipped_models())
def test_shipped_bundles_are_small_and_name_no_machine(name):
    contents = [path.read_bytes() for path in load_bundle(name).directory.iterdir()]
    assert sum(map(len, contents)) < {"light": 7_000_000, "accurate": 52_000_000}[name]
    assert not any(b"site-packages" in content for content in contents)


@pytest.mark.parametrize("name", list_shipped_models())
def test_a_shipped_models_settings_are_those_of_its_config(name):
    assert load_bundle(name).tracking == TrackingSettings().override(load_config(name).tracking)


def test_a_bundle_from_before_a_setting_existed_keeps_its_own_values(directory):
    edit_manifest(directory, tracking={"lost_below": 0.2, "size_rate": 0.5})
    assert Tracker(directory, "cpu").settings == TrackingSettings(lost_below=0.2, size_rate=0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "it has format 3"),
        ({"memory_shape": [3, 10**9, 64]}, r"memory_shape\[1\] must be an integer from 1 to"),
        ({"appearance": {"network": {"width_px": 0, "height_px": 96}}}, "width_px must be an integer from 16"),
        ({"colour_order": "rgb"}, "colour_order must be bgr"),
        ({"search_px": 10**9}, "search_px must be an integer"),
        ({"search_px": 160}, "do not run with its crop sizes"),
        ({"tracking": {"size_rate": 7}}, "size_rate must be a number from 0 to 1, got 7"),
        ({"tracking": {"speed": 1}}, "unknown setting 'speed'"),
    ],
)
def test_a_wrong_manifest_is_rejected_in_one_line(directory, changes, message):
    edit_manifest(directory, **changes)
    with pytest.raises(ValueError, match=message) as error:
        Tracker(directory, "cpu")
    assert "\n" not in str(error.value)


def test_a_graph_from_elsewhere_is_rejected(directory):
    shutil.copy(directory / SEARCH_GRAPH, directory / TEMPLATE_GRAPH)
    with pytest.raises(ValueError, match=r"template\.onnx is corrupt or belongs to another model"):
        Tracker(directory, "cpu")


def test_a_missing_model_is_named_beside_the_shipped_ones():
    with pytest.raises(ValueError, match=r"'nowhere' is neither a directory .* light"):
        Tracker("nowhere")


def test_a_bundle_of_format_1_loads_and_tracks(tmp_path):
    """The first release's manifest of `accurate`. Its digests ensure that the files are that release's too."""
    shutil.copytree(load_bundle("accurate").directory, tmp_path, dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_name("format1_bundle.json"), tmp_path / MANIFEST)
    tracker = Tracker(tmp_path, "cpu")
    stored = json.loads((tmp_path / MANIFEST).read_text())["tracking"]
    kept = {name: value for name, value in stored.items() if name not in REMOVED_SETTINGS}
    assert {name: getattr(tracker.settings, name) for name in kept} == kept
    frames, boxes = zip(*islice(generate_demo_clip(), 0, 16, 2), strict=True)
    tracker.init(frames[0], boxes[0])
    assert compute_iou([tracker.update(frame).box for frame in frames[1:]], boxes[1:]).min() > 0.7


def test_a_bundle_without_an_embedding_uses_the_default_models():
    frame, box = next(generate_demo_clip())
    default, accurate = Model(backend="cpu"), Model("accurate", "cpu")
    assert accurate.bundle.appearance is None
    requests = [AppearanceRequest(ArrayFrame(frame), box)]
    np.testing.assert_equal(accurate.compute_embeddings(requests), default.compute_embeddings(requests))
    assert accurate.file_digests[APPEARANCE_GRAPH] == default.bundle.files[APPEARANCE_GRAPH]


def test_a_name_that_is_both_shipped_and_a_local_bundle_is_rejected(directory, monkeypatch):
    shipped = load_bundle()
    monkeypatch.chdir(directory.parent)
    directory.rename("light")
    with pytest.raises(ValueError, match=r"'light' is both a shipped model and a bundle .* write \./light"):
        load_bundle("light")
    assert load_bundle("./light").directory == load_bundle(Path("light")).directory == Path("light")
    assert load_bundle() == shipped


def test_a_manifest_saved_by_notepad_loads(directory):
    path = directory / MANIFEST
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_bundle(directory) == replace(load_bundle(), directory=directory)


def test_a_bundle_replaces_a_bundle_and_nothing_else(directory):
    assert load_bundle(directory).write({"a": b"1"}).read("a") == b"1"
    (directory / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="holds other files"):
        load_bundle(directory).write({"a": b"2"})
    assert (directory / "notes.txt").read_text() == "mine"


def test_an_interrupted_write_leaves_the_old_bundle(directory, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    old = load_bundle(directory)
    monkeypatch.setattr(Path, "write_bytes", interrupt)
    with pytest.raises(KeyboardInterrupt):
        old.write({"a": b"1"})
    assert load_bundle(directory) == old
    assert list(directory.parent.iterdir()) == [directory]
