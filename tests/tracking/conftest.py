import pytest

from siam_tracker_core import Model
from siam_tracker_core.bundle import list_shipped_models
from siam_tracker_core.evaluation import load_sequences


@pytest.fixture(scope="session")
def model():
    return Model(backend="cpu")


@pytest.fixture(scope="session", params=list_shipped_models())
def each_model(request):
    return Model(request.param, "cpu")


@pytest.fixture(scope="session")
def sequences(shared):
    """The classic set, by the last part of each name."""
    return {each.name.split("/")[-1]: each for each in load_sequences(shared / "sequences")}


@pytest.fixture
def backend_calls(model, monkeypatch):
    """The method name and batch size of each call of `model`'s backend."""
    calls = []
    for name in ("search", "describe", "embed"):

        def record(crops, *inputs, name=name, method=getattr(model.backend, name)):  # noqa: B008
            calls.append((name, len(crops)))
            return method(crops, *inputs)

        monkeypatch.setattr(model.backend, name, record)
    return calls
