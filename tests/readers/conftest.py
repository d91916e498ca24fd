import cv2
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(directory))
    return directory


@pytest.fixture
def root(tmp_path):
    directory = tmp_path / "mes données"
    directory.mkdir()
    return directory


@pytest.fixture
def save(root):
    """Writes text, an array as a lossless image, or by default a gray 80x60 image, below `root`."""

    def write(name, content=None):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(content.encode())
        else:
            cv2.imencode(".png", np.full((60, 80, 3), 99, np.uint8) if content is None else content)[1].tofile(path)
        return path

    return write


@pytest.fixture
def read(root):
    """Each track as its images relative to `root`, its boxes, and its category."""
    from siam_tracker_training.data.readers import read_tracks

    def summarize_tracks(format_name, below=""):
        return [
            (
                [image.removeprefix(f"{root}/") for image in track.images],
                (track.boxes * ((80, 60, 80, 60) if track.relative else 1)).astype(float).round(3).tolist(),
                track.category,
            )
            for track in read_tracks(format_name, root / below)
        ]

    return summarize_tracks
