import itertools
import sys
from pathlib import Path

import pytest

from siam_tracker_core.bundle import load_bundle
from siam_tracker_core.cli.papers import import_checkpoint
from siam_tracker_core.io.demo_clip import generate_demo_clip

# The reference tracker and the FP16 emulation are the benchmarks'.
sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))


@pytest.fixture(scope="session")
def sam2_bundle(tmp_path_factory):
    """The published Tiny checkpoint, downloaded and imported for small crops."""
    directory = tmp_path_factory.mktemp("sam2")
    import_checkpoint("facebook/sam2.1-hiera-tiny", directory, crop_px=224)
    return load_bundle(directory)


@pytest.fixture(scope="session")
def demo_frames():
    """Every third of the demo clip's first frames, and their boxes."""
    return tuple(zip(*itertools.islice(generate_demo_clip(), 0, 18, 3), strict=True))
