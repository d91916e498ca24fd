"""Runtimes for a bundle's graphs. Each is imported only when it is chosen."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable

from siam_tracker_core.backends.availability import NotInstalledError, require_gpu, require_packages
from siam_tracker_core.backends.base import Backend, BackendUnavailableError
from siam_tracker_core.bundle import Bundle
from siam_tracker_core.common.errors import format_error

__all__ = ["BACKEND_NAMES", "Backend", "BackendUnavailableError", "open_backend"]

BACKEND_NAMES = ("auto", "cpu", "cuda", "tensorrt")

logger = logging.getLogger(__name__)

# ONNX Runtime reads this on import. Otherwise it starts a telemetry uploader, whose thread makes a forked process hang
# or abort at exit.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def open_backend(name: str, bundle: Bundle, threads: int) -> Backend:
    """`auto` takes the fastest that works; any other name gives that backend or an error."""
    if name not in BACKEND_NAMES:
        raise ValueError(f"unknown backend {name!r}: choose from {', '.join(BACKEND_NAMES)}")
    if name == "auto":
        backend = _open_fastest_gpu(bundle) or _open_cpu(bundle, threads)
    else:
        backend = _open_cpu(bundle, threads) if name == "cpu" else _open_gpu(name, bundle)
    logger.info("backend: %s (%s)", backend.name, backend.description)
    return backend


def _open_cpu(bundle: Bundle, threads: int) -> Backend:
    from siam_tracker_core.backends.cpu import CpuBackend

    return CpuBackend(bundle, threads)


def _open_tensorrt(bundle: Bundle) -> Backend:
    require_packages("tensorrt", "cuda.bindings", "filelock", "onnx", "platformdirs")
    from siam_tracker_core.backends.tensorrt.backend import TensorRtBackend

    return TensorRtBackend(bundle)


def _open_cuda(bundle: Bundle) -> Backend:
    require_packages("cuda", "torch", "safetensors", "timm")
    if bundle.memory_shape:
        require_packages("sam2", "transformers")
    from siam_tracker_core.backends.torch_cuda import TorchCudaBackend

    return TorchCudaBackend(bundle)


# Fastest first.
_GPU_OPENERS: dict[str, Callable[[Bundle], Backend]] = {"tensorrt": _open_tensorrt, "cuda": _open_cuda}


def _open_fastest_gpu(bundle: Bundle) -> Backend | None:
    try:
        require_gpu()
    except BackendUnavailableError as error:
        _log_skipped_backend("no GPU backend: %s", error)
        return None
    for name in _GPU_OPENERS:
        try:
            return _open_gpu(name, bundle)
        except BackendUnavailableError as error:
            _log_skipped_backend("%s", error)
    return None


def _log_skipped_backend(message: str, error: BackendUnavailableError) -> None:
    # Most machines lack a runtime on purpose. One that is installed and fails deserves a warning.
    logger.log(logging.INFO if isinstance(error, NotInstalledError) else logging.WARNING, message, str(error))


def _open_gpu(name: str, bundle: Bundle) -> Backend:
    """GPU backends warm up as they open, so one that is returned has run."""
    try:
        require_gpu()
        return _GPU_OPENERS[name](bundle)
    except Exception as error:  # each runtime has exception types of its own
        error_type = NotInstalledError if isinstance(error, NotInstalledError) else BackendUnavailableError
        raise error_type(f"backend {name} is unavailable: {format_error(error)}") from error
