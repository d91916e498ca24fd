"""Controls when glibc returns freed memory to the kernel."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_large_blocks() -> None:
    """By default every image gets fresh pages, and faulting them in takes longer than tracking does."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # glibc's maximum
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def release_free_memory() -> None:
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
