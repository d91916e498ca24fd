from pathlib import Path

import cv2
import numpy as np
import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("needs the benchmark footage in ../shared, which is missing")
    return directory


@pytest.fixture(scope="session")
def own_clips(tmp_path_factory):
    """Two directories of frames with a box file each, as a user would make them: the two ends of the demo clip."""
    from siam_tracker_core.io.demo_clip import generate_demo_clip

    root, clip = tmp_path_factory.mktemp("own clips"), list(generate_demo_clip())
    for name, part in (("a", clip[:48:4]), ("b", clip[-24::2])):
        (root / name).mkdir()
        for number, (frame, _) in enumerate(part, 1):
            cv2.imwrite(str(root / name / f"{name}_{number}.png"), frame)
        np.savetxt(root / name / "groundtruth.txt", [box for _, box in part], "%.2f", ",")
    return root


@pytest.fixture(scope="session", params=["light", "accurate", "siamrpn-miou", "ta-siam"])
def architecture_bundle(request, own_clips, tmp_path_factory):
    """Each architecture at full size, after real training steps, as a Bundle. Exporting is slow, so tests share it."""
    from siam_tracker_core.bundle import load_bundle
    from siam_tracker_training.config import SourceConfig, load_config
    from siam_tracker_training.engine.loop import train
    from siam_tracker_training.export.checkpoint_export import export_sources

    if request.param == "accurate":  # real weights show whether ResNet-50's features fit in FP16
        return export_sources([load_bundle("accurate").directory], tmp_path_factory.mktemp(request.param))
    config = load_config(request.param, ["pretrained=false", "steps=2", "batch=2", "data.cache=null"])
    config.data.sources = {"own": SourceConfig("clips", str(own_clips))}
    return train(config, tmp_path_factory.mktemp(request.param))
