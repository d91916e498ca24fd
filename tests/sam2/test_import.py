import json

import pytest
import safetensors.torch
import torch

from siam_tracker_core.cli.papers import import_checkpoint
from siam_tracker_core.nn.graphs import load_network

CONFIG = json.dumps({"model_type": "sam2_video"})


@pytest.mark.parametrize(
    ("config", "weights", "options", "message"),
    [
        (CONFIG, b"", {"crop_px": 300}, "crop_px must be a multiple of 32 from 128 to 1024, got 300"),
        (CONFIG, b"", {"otb": True}, "--otb is for a SiamRPN"),
        ("<html>", b"", {}, "config.json is not a JSON object"),
        ('{"model_type": "vit"}', b"", {}, "has model_type 'vit'"),
        (CONFIG[:-1] + ', "enable_temporal_pos_encoding_for_object_pointers": false}', b"", {}, "describes SAM 2.0"),
        (CONFIG, b"version https://git-lfs.github.com/spec/v1\n", {}, "its weights are corrupt or truncated"),
        (CONFIG, safetensors.torch.save({"weight": torch.zeros(1)}), {}, "its weights do not fit its config"),
    ],
    ids=["crop size", "option", "no JSON", "other model", "SAM 2.0", "LFS pointer", "other weights"],
)
def test_a_wrong_checkpoint_is_rejected_and_nothing_is_written(tmp_path, config, weights, options, message):
    (tmp_path / "config.json").write_text(config)
    (tmp_path / "model.safetensors").write_bytes(weights)
    with pytest.raises(ValueError, match=message):
        import_checkpoint(str(tmp_path), tmp_path / "bundle", **options)
    assert not (tmp_path / "bundle").exists()


def test_a_missing_directory_is_named(tmp_path):
    with pytest.raises(ValueError, match="nowhere is not a file or a directory"):
        import_checkpoint(str(tmp_path / "nowhere"), tmp_path / "bundle")


def test_the_bundle_names_its_source_and_cannot_be_trained(sam2_bundle):
    assert sam2_bundle.origin == {"imported": "SAM 2.1", "source": "facebook/sam2.1-hiera-tiny"}
    assert (sam2_bundle.search_px, sam2_bundle.memory_shape) == (224, (3, 14 * 14 + 4, 64))
    with pytest.raises(ValueError, match=r"holds SAM 2\.1, which can be neither trained"):
        load_network(sam2_bundle)
