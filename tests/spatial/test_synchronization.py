import pytest

from siam_tracker_core.spatial.synchronization import DepthSynchronizer

MILLISECOND = 10**6


@pytest.mark.parametrize(
    ("arrivals", "expected"),
    [
        pytest.param("d100 f100", [(100, 100)], id="depth first"),
        pytest.param("d67 f100 f133 d100 d133", [(100, 100), (133, 133)], id="depth late"),
        pytest.param("d98 f100", [(100, 98)], id="nearly the same stamp"),
        pytest.param("d90 f100 d123", [(100, 90)], id="not synchronized"),
        pytest.param("d10 f100 d200 f200", [(100, None), (200, 200)], id="one depth image missing"),
        pytest.param("f100 f133", [(100, None), (133, None)], id="no depth camera"),
        pytest.param("d100 f133 f1200", [(1200, None)], id="depth has stopped"),
        pytest.param("d9000 f9033 d100 f100", [(9033, None), (100, 100)], id="a clock reset"),
        pytest.param("d100 d9000 d10 f100 d200", [(100, None)], id="depth from before the reset"),
        pytest.param("d0 f0 f0", [(0, 0), (0, None)], id="no stamps"),
    ],
)
def test_frames_are_paired_with_the_depth_of_their_moment(arrivals, expected):
    synchronizer, pairs = DepthSynchronizer(), []
    for arrival in arrivals.split():
        time_ms = int(arrival[1:])
        (synchronizer.add_depth if arrival[0] == "d" else synchronizer.add_frame)(time_ms * MILLISECOND, time_ms)
        pairs += synchronizer.pop_pairs()
    assert pairs == expected


def test_at_most_ten_frames_wait_for_their_depth():
    synchronizer = DepthSynchronizer()
    synchronizer.add_depth(MILLISECOND, "depth")
    for time_ms in range(100, 115):
        synchronizer.add_frame(time_ms * MILLISECOND, time_ms)
    assert list(synchronizer.pop_pairs()) == [(time_ms, None) for time_ms in range(100, 105)]
