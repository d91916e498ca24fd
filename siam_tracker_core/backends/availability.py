"""Detects the GPU and the runtimes without importing torch or TensorRT, which takes seconds."""

from __future__ import annotations

import ctypes
import sys
from importlib.util import find_spec

from siam_tracker_core.backends.base import BackendUnavailableError

DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE: a container or a job that was given no GPU.
_NO_GPU_CODES = (34, 100)


class NotInstalledError(BackendUnavailableError):
    """The GPU or the runtime is absent, as opposed to present and broken."""


def require_gpu() -> None:
    try:
        driver = ctypes.CDLL(DRIVER_LIBRARY)
    except OSError:
        raise NotInstalledError(f"there is no NVIDIA driver ({DRIVER_LIBRARY} does not load)") from None
    code = driver.cuInit(0)
    if code in _NO_GPU_CODES:
        raise NotInstalledError("the NVIDIA driver shows no GPU; check CUDA_VISIBLE_DEVICES and access to the device")
    if code:
        raise BackendUnavailableError(f"the NVIDIA driver does not start (cuInit gave CUDA error {code})")


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent package is missing
        return False


def require_packages(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if not is_installed(module)]:
        raise create_not_installed_error(", ".join(missing), extra)


def create_not_installed_error(module_names: str, extra: str) -> NotInstalledError:
    on_jetson = (
        ' (on a Jetson, "jetson" or "jetpack7", in a venv with --system-site-packages)' if extra == "tensorrt" else ""
    )
    return NotInstalledError(f'Python cannot find {module_names}: install the extra "{extra}"{on_jetson}')
