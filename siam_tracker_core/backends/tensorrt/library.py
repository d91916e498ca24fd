"""The installed TensorRT, whichever of the two products it is."""

from __future__ import annotations

import functools
import importlib
from typing import Any, TypeVar

from siam_tracker_core.backends.availability import create_not_installed_error, is_installed
from siam_tracker_core.backends.base import BackendUnavailableError

PRODUCTS = {"tensorrt": "TensorRT", "tensorrt_rtx": "TensorRT-RTX"}  # by module, the preferred first
MIN_VERSION = (10, 3)  # JetPack 6.1

Value = TypeVar("Value")


class Library:
    def __init__(self, module: str) -> None:
        self.trt: Any = importlib.import_module(module)
        self.is_rtx = module == "tensorrt_rtx"
        self.title = f"{PRODUCTS[module]} {self.trt.__version__}"
        if not self.is_rtx and tuple(map(int, self.trt.__version__.split(".")[:2])) < MIN_VERSION:
            raise BackendUnavailableError(f"{self.title} is too old: it takes 10.3 (JetPack 6.1) or later")
        # TensorRT logs from threads of its own, where a logger written in Python could wait for the GIL forever.
        self.logger = self.trt.Logger(self.trt.Logger.WARNING)

    def require(self, result: Value | None, task: str) -> Value:
        """TensorRT reports a failure with None or False, and gives the reason to its logger."""
        if result is None or result is False:
            raise BackendUnavailableError(f"{self.title} could not {task}; its own message is on standard error")
        return result


@functools.cache  # TensorRT keeps the first logger that it is given, for the life of the process
def _import_library(module: str) -> Library:
    return Library(module)


def load_library(product: str | None = None) -> Library:
    """`product` is a key of PRODUCTS; by default, the first that is installed."""
    modules = [product] if product else list(PRODUCTS)
    for module in modules:
        if is_installed(module):
            return _import_library(module)
    raise create_not_installed_error(" or ".join(modules), "tensorrt")
