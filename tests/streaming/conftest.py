import pytest

from siam_tracker_core import Model, MultiTracker
from siam_tracker_core.streaming.options import StreamOptions
from siam_tracker_core.streaming.stream_tracker import StreamTracker


@pytest.fixture(scope="module")
def model():
    return Model(backend="cpu")


@pytest.fixture
def stream(model):
    return StreamTracker(MultiTracker(model), StreamOptions())
