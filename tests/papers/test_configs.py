from dataclasses import asdict

import pytest

from siam_tracker_core.common.settings import TrackingSettings
from siam_tracker_training.config import load_config
from siam_tracker_training.data.readers import READERS
from siam_tracker_training.engine.optimizer import compute_learning_rate
from siam_tracker_training.export.checkpoint_import import SIAMBAN, SIAMRPN, convert_tracking_constants


@pytest.mark.parametrize(
    ("name", "epochs", "pairs_per_epoch", "rate_by_epoch"),
    [
        ("siamrpn-miou", 20, 600_000, {0: 5e-3, 20: 5e-4}),
        ("ta-siam", 25, 600_000, {0: 1e-3, 5: 5e-3, 25: 1e-5}),
        ("siamban", 20, 1_000_000, {0: 1e-3, 5: 5e-3, 20: 5e-5}),
    ],
)
def test_schedules_reach_the_published_rates(name, epochs, pairs_per_epoch, rate_by_epoch):
    config = load_config(name)
    assert config.steps * config.batch == pytest.approx(epochs * pairs_per_epoch, abs=config.batch)
    assert {epoch: compute_learning_rate(config.optimiser, epoch / epochs) for epoch in rate_by_epoch} == pytest.approx(
        rate_by_epoch
    )
    assert {source.format for source in config.data.sources.values()} <= READERS.keys()


@pytest.mark.parametrize(("name", "family"), [("siamrpn-miou", SIAMRPN), ("ta-siam", SIAMBAN), ("siamban", SIAMBAN)])
def test_configs_have_the_network_and_tracking_constants_of_their_public_baseline(name, family):
    config = load_config(name)
    assert config.network == family.network
    actual, expected = (
        asdict(TrackingSettings().override(config.tracking)),
        asdict(convert_tracking_constants(*family.constants)),
    )
    differing = {key for key in actual if abs(actual[key] - expected[key]) > 0.006}
    assert differing <= ({"adjust_above", "adjust_every", "adjust_rate", "first_share"} if name == "ta-siam" else set())


@pytest.mark.parametrize("name", ["siamrpn-miou", "ta-siam"])
def test_light_forms_keep_the_head_objective_and_tracking(name):
    full, light = load_config(name), load_config(f"{name}-light")
    assert light.network["architecture"] == full.network["architecture"]
    assert (light.objective, light.tracking) == (full.objective, full.tracking)
