import re

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from siam_tracker_training.engine.event_log import EventLog


def test_a_resumed_run_replaces_the_steps_after_its_checkpoint(tmp_path):
    for first_step, last_step, loss in ((1, 4, 2.0), (3, 5, 1.0)):
        log = EventLog(tmp_path, first_step)
        for step in range(first_step, last_step + 1):
            log.add_scalars(step, {"train/loss": loss})
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("train/loss")
    assert [(event.step, event.value) for event in events] == [(1, 2), (2, 2), (3, 1), (4, 1), (5, 1)]


def test_a_full_disk_names_the_file(tmp_path):
    log = EventLog(tmp_path, 1)
    (path,) = tmp_path.iterdir()
    path.unlink()
    path.symlink_to("/dev/full")
    with pytest.raises(OSError, match=f"No space left.*{re.escape(str(path))}"):
        log.add_scalars(1, {"train/loss": 1.0})
