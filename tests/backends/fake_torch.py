"""torch.cuda's streams and graphs on the CPU.

As in a real CUDA graph, a replay runs no Python: it repeats the captured operators on the very same tensors.
"""

import contextlib
import functools

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from .fake_cuda import require

aten = torch.ops.aten
# They wait for the device, or copy a Python value to it.
NOT_CAPTURABLE = {aten._local_scalar_dense.default, aten.nonzero.default, aten.lift_fresh.default}


class Stream:
    def __init__(self, device):
        self.device = device

    def wait_stream(self, stream):
        require(isinstance(stream, Stream), "not a stream")

    def synchronize(self):
        """On the CPU, all work is done when its call returns."""


class CUDAGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._steps = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        require(operator not in NOT_CAPTURABLE, f"{operator} can't be captured")
        result = operator(*args, **(kwargs or {}))
        if not operator.is_view:
            self._steps.append((functools.partial(operator, *args, **(kwargs or {})), result))
        return result

    def replay(self):
        for step, result in self._steps:
            for kept, fresh in zip(tree_leaves(result), tree_leaves(step()), strict=True):
                kept.copy_(fresh)


def graph(cuda_graph, stream, capture_error_mode):
    require(
        isinstance(stream, Stream) and capture_error_mode == "thread_local",
        "other threads could invalidate the capture",
    )
    return cuda_graph


def install(monkeypatch):
    from siam_tracker_core.backends import torch_cuda

    monkeypatch.setattr(torch_cuda, "_get_current_gpu", lambda: torch.device("cpu"))
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
    for name, replacement in {
        "Stream": Stream,
        "CUDAGraph": CUDAGraph,
        "graph": graph,
        "current_stream": Stream,
        "stream": contextlib.nullcontext,
        "get_device_name": lambda device: "Fake GPU",
    }.items():
        monkeypatch.setattr(torch.cuda, name, replacement)
