"""Makes this process look like a machine with a GPU."""

import sys

from siam_tracker_core import backends
from siam_tracker_core.backends.tensorrt import device, library

from . import fake_cuda, fake_tensorrt


def install_fake_tensorrt(monkeypatch, rtx=False):
    """Returns the fake for the module. torch's CUDA is absent."""
    cuda = fake_cuda.FakeCuda()
    trt = fake_tensorrt.create_fake_module(cuda, rtx)
    _install_fake_driver(monkeypatch)
    monkeypatch.setitem(sys.modules, trt.__name__, trt)
    monkeypatch.setattr(device, "cudart", cuda)
    monkeypatch.setattr(library, "_import_library", library.Library)
    monkeypatch.setitem(backends._GPU_OPENERS, "cuda", lambda _: backends.require_packages("cuda", "a_torch_for_cuda"))
    return trt


def install_fake_torch_cuda(monkeypatch):
    """TensorRT is absent."""
    from . import fake_torch  # torch is slow to import

    _install_fake_driver(monkeypatch)
    fake_torch.install(monkeypatch)


def _install_fake_driver(monkeypatch):
    monkeypatch.setattr(backends, "require_gpu", lambda: None)
    for product in library.PRODUCTS:
        monkeypatch.setitem(sys.modules, product, None)
