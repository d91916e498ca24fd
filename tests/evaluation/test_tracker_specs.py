from siam_tracker_core.evaluation.tracker_specs import create_tracker_specs


def test_the_bundles_of_two_runs_have_different_names():
    specs = create_tracker_specs(["light", "runs/light/bundle", "runs/mine/bundle/", "models/mine"])
    assert [spec.name for spec in specs] == ["light", "light-bundle", "mine-bundle", "mine"]
