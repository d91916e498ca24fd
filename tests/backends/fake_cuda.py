"""`cuda.bindings.runtime` without a GPU, and stricter than the real one.

Work on a stream happens only when it is waited for, fresh memory holds NaNs, and device addresses can't be read from
the host. A misuse that CUDA would let pass as undefined behavior raises ApiMisuse.
"""

import ctypes
import functools
import itertools
import threading
from types import SimpleNamespace

import numpy as np
from cuda.bindings import runtime as real

ERRORS = real.cudaError_t
# The calls that invalidate a capture in the thread that is capturing.
UNSAFE_IN_CAPTURE = {"cudaMalloc", "cudaMallocHost", "cudaFree", "cudaFreeHost", "cudaStreamSynchronize"}


class ApiMisuse(BaseException):
    """Not an Exception, so that no fallback in the code under test can swallow it."""


def require(condition, message):
    if not condition:
        raise ApiMisuse(message)


def wrap_runtime_call(values):
    """Gives a method the real form, (status, *values), and lets a test make it fail."""

    def decorate(method):
        @functools.wraps(method)
        def call(self, *arguments):
            name = method.__name__
            self.calls.append((name, arguments))
            status = self.failures.get(name)
            if callable(status):
                status = status()
            if name in UNSAFE_IN_CAPTURE and self.invalidate_capture():
                status = ERRORS.cudaErrorStreamCaptureUnsupported
            result = status or method(self, *arguments)
            if isinstance(result, ERRORS):
                self.last_error = result
                return result, *[None] * values
            return ERRORS.cudaSuccess, *[result] * values

        call.values = values
        return call

    return decorate


class FakeCuda:
    cudaError_t = real.cudaError_t
    cudaMemcpyKind = real.cudaMemcpyKind
    cudaStreamCaptureMode = real.cudaStreamCaptureMode
    cudaStreamNonBlocking = real.cudaStreamNonBlocking

    def __init__(self):
        self.gpu_name, self.capability = "Orin", (8, 7)
        self.calls, self.failures, self.last_error = [], {}, ERRORS.cudaSuccess
        self.device_blocks, self.pinned_blocks, self.streams, self.graphs, self.executables = {}, {}, {}, {}, {}
        self._handles = itertools.count(16)
        self._thread = threading.local()

    def count_live_resources(self):
        return sum(map(len, (self.device_blocks, self.pinned_blocks, self.streams, self.graphs, self.executables)))

    def get_current_gpu(self):
        return getattr(self._thread, "gpu", None)

    def get_device_view(self, address, size_bytes):
        return _get_view(self.device_blocks, address, size_bytes, "device")

    def enqueue(self, stream_handle, work):
        require(int(stream_handle) in self.streams, "unknown or default stream")
        stream = self.streams[int(stream_handle)]
        require(self.get_current_gpu() == stream.gpu, "the stream's GPU is not current in this thread")
        (stream.pending if stream.captured is None else stream.captured).append(work)

    def is_capturing(self, stream_handle):
        return self.streams[stream_handle].captured is not None

    def invalidate_capture(self):
        capturing = [stream for stream in self.streams.values() if stream.captured is not None]
        for stream in capturing:
            stream.is_invalidated = True
        return bool(capturing)

    @wrap_runtime_call(1)
    def cudaGetDevice(self):
        return self.get_current_gpu() or 0

    @wrap_runtime_call(0)
    def cudaSetDevice(self, index):
        self._thread.gpu = index

    @wrap_runtime_call(1)
    def cudaGetDeviceProperties(self, index):
        major, minor = self.capability
        return SimpleNamespace(name=self.gpu_name.encode(), major=major, minor=minor, totalGlobalMem=8 << 30)

    @wrap_runtime_call(0)
    def cudaGetLastError(self):
        self.last_error = ERRORS.cudaSuccess

    @wrap_runtime_call(1)
    def cudaMalloc(self, size_bytes):
        address = next(self._handles) << 48
        self.device_blocks[address] = np.full(size_bytes, 0xFF, np.uint8)
        return address

    @wrap_runtime_call(1)
    def cudaMallocHost(self, size_bytes):
        block = np.full(size_bytes, 0xFF, np.uint8)
        self.pinned_blocks[block.ctypes.data] = block
        return block.ctypes.data

    @wrap_runtime_call(0)
    def cudaFree(self, address):
        del self.device_blocks[address]

    @wrap_runtime_call(0)
    def cudaFreeHost(self, address):
        del self.pinned_blocks[address]

    @wrap_runtime_call(1)
    def cudaStreamCreateWithFlags(self, flags):
        require(flags == real.cudaStreamNonBlocking, "a blocking stream synchronizes with the default one")
        handle = next(self._handles)
        self.streams[handle] = SimpleNamespace(
            gpu=self.get_current_gpu() or 0, pending=[], captured=None, is_invalidated=False
        )
        return real.cudaStream_t(handle)

    @wrap_runtime_call(0)
    def cudaStreamDestroy(self, stream):
        del self.streams[int(stream)]

    @wrap_runtime_call(0)
    def cudaStreamSynchronize(self, stream):
        pending = self.streams[int(stream)].pending
        while pending:
            pending.pop(0)()

    @wrap_runtime_call(0)
    def cudaMemcpyAsync(self, destination, source, size_bytes, kind, stream):
        is_upload = {
            real.cudaMemcpyKind.cudaMemcpyHostToDevice: True,
            real.cudaMemcpyKind.cudaMemcpyDeviceToHost: False,
        }
        host, device = (source, destination) if is_upload[kind] else (destination, source)

        def copy():
            ends = [self.get_device_view(device, size_bytes), _get_view(self.pinned_blocks, host, size_bytes, "pinned")]
            destination_view, source_view = ends if is_upload[kind] else ends[::-1]
            ctypes.memmove(destination_view.ctypes.data, source_view.ctypes.data, size_bytes)

        self.enqueue(stream, copy)

    @wrap_runtime_call(0)
    def cudaStreamBeginCapture(self, stream, mode):
        require(
            mode == real.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal, "other threads could invalidate it"
        )
        require(not self.is_capturing(int(stream)), "the stream is capturing already")
        self.streams[int(stream)].captured = []

    @wrap_runtime_call(1)
    def cudaStreamEndCapture(self, stream):
        state = self.streams[int(stream)]
        require(state.captured is not None, "the stream is not capturing")
        captured, is_invalidated, state.captured, state.is_invalidated = (
            state.captured,
            state.is_invalidated,
            None,
            False,
        )
        if is_invalidated:
            return ERRORS.cudaErrorStreamCaptureInvalidated
        handle = next(self._handles)
        self.graphs[handle] = captured
        return real.cudaGraph_t(handle)

    @wrap_runtime_call(1)
    def cudaGraphInstantiate(self, graph, flags):
        handle = next(self._handles)
        self.executables[handle] = list(self.graphs[int(graph)])
        return real.cudaGraphExec_t(handle)

    @wrap_runtime_call(0)
    def cudaGraphDestroy(self, graph):
        del self.graphs[int(graph)]

    @wrap_runtime_call(0)
    def cudaGraphExecDestroy(self, executable):
        del self.executables[int(executable)]

    @wrap_runtime_call(0)
    def cudaGraphLaunch(self, executable, stream):
        for work in self.executables[int(executable)]:
            self.enqueue(stream, work)


def _get_view(blocks, address, size_bytes, kind):
    for start, block in blocks.items():
        if start <= address and address + size_bytes <= start + len(block):
            return block[address - start : address - start + size_bytes]
    raise ApiMisuse(f"{size_bytes} bytes at {address:#x} are not inside one live block of {kind} memory")
