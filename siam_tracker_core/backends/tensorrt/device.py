"""One GPU and one stream, through the CUDA runtime."""

from __future__ import annotations

import ctypes
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from cuda.bindings import runtime as cudart
from numpy.typing import DTypeLike, NDArray

from siam_tracker_core.backends.base import BackendUnavailableError

_ERROR_HINTS = {
    "cudaErrorInsufficientDriver": ": the driver is older than cuda-bindings; with CUDA 12, install cuda-bindings<13",
    "cudaErrorMemoryAllocation": ": the GPU is out of memory",
}


def _call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """The value of a runtime call, which returns its status first."""
    status, *values = function(*arguments)
    if status != cudart.cudaError_t.cudaSuccess:
        cudart.cudaGetLastError()  # or another user of the runtime would receive this error
        raise BackendUnavailableError(f"{function.__name__} gave {status.name}{_ERROR_HINTS.get(status.name, '')}")
    return values[0] if values else None


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]
    memory_bytes: int


class Buffer(NamedTuple):
    """An array in pinned host memory, and its copy on the device."""

    host: NDArray[Any]
    host_address: int
    device_address: int

    def get_row(self, index: int) -> Buffer:
        offset = index * self.host.strides[0]
        return Buffer(self.host[index], self.host_address + offset, self.device_address + offset)


class Device:
    """The calling thread's GPU. What it allocates is freed with it, so whoever holds a Buffer holds the Device too."""

    def __init__(self) -> None:
        self._index = _call(cudart.cudaGetDevice)
        properties = _call(cudart.cudaGetDeviceProperties, self._index)
        self.gpu = Gpu(
            properties.name.decode().rstrip("\0"), (properties.major, properties.minor), properties.totalGlobalMem
        )
        self._releases = ExitStack()
        # Not at exit: a daemon thread may still be tracking, and the driver frees it all anyway.
        weakref.finalize(self, self._releases.close).atexit = False
        # Non-blocking, so that work on the default stream neither waits for ours nor invalidates a capture.
        self._stream = self._create_owned(
            cudart.cudaStreamDestroy, cudart.cudaStreamCreateWithFlags, cudart.cudaStreamNonBlocking
        )
        self.stream_handle = int(self._stream)

    @contextmanager
    def make_current(self) -> Iterator[None]:
        """Each thread has its own current GPU, and a model may be loaded in one thread and used in another."""
        previous_index = _call(cudart.cudaGetDevice)
        _call(cudart.cudaSetDevice, self._index)
        try:
            yield
        finally:
            if previous_index != self._index:
                _call(cudart.cudaSetDevice, previous_index)

    def allocate(self, size_bytes: int) -> int:
        """An address on the device, with the 256-byte alignment that TensorRT needs."""
        return int(self._create_owned(cudart.cudaFree, cudart.cudaMalloc, size_bytes))

    def create_buffer(self, shape: Sequence[int], dtype: DTypeLike) -> Buffer:
        """Zeros on both sides."""
        size_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        address = int(self._create_owned(cudart.cudaFreeHost, cudart.cudaMallocHost, size_bytes))
        host = np.ctypeslib.as_array((ctypes.c_uint8 * size_bytes).from_address(address)).view(dtype).reshape(shape)
        host.fill(0)
        buffer = Buffer(host, address, self.allocate(size_bytes))
        self.upload(buffer)
        self.synchronize()
        return buffer

    def upload(self, buffer: Buffer) -> None:
        self._copy(buffer.device_address, buffer.host_address, buffer, cudart.cudaMemcpyKind.cudaMemcpyHostToDevice)

    def download(self, buffer: Buffer) -> None:
        self._copy(buffer.host_address, buffer.device_address, buffer, cudart.cudaMemcpyKind.cudaMemcpyDeviceToHost)

    def synchronize(self) -> None:
        _call(cudart.cudaStreamSynchronize, self._stream)

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Records what `enqueue` puts on the stream. The function returned enqueues it all again with one launch."""
        # Thread-local, so that other threads of the user's program may go on using the GPU meanwhile.
        _call(
            cudart.cudaStreamBeginCapture, self._stream, cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        )
        try:
            enqueue()
        finally:  # the stream is unusable until the capture ends
            graph = self._create_owned(cudart.cudaGraphDestroy, cudart.cudaStreamEndCapture, self._stream)
        executable = self._create_owned(cudart.cudaGraphExecDestroy, cudart.cudaGraphInstantiate, graph, 0)
        return lambda: _call(cudart.cudaGraphLaunch, executable, self._stream)

    def _copy(self, destination: int, source: int, buffer: Buffer, direction: object) -> None:
        _call(cudart.cudaMemcpyAsync, destination, source, buffer.host.nbytes, direction, self._stream)

    def _create_owned(
        self, release: Callable[[Any], object], create: Callable[..., tuple[Any, ...]], *arguments: object
    ) -> Any:
        handle = _call(create, *arguments)
        self._releases.callback(release, handle)
        return handle
