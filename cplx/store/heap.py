"""Tunes glibc's allocator for large, short-lived arrays. With another C library this does nothing."""

import ctypes
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def keep_scratch_memory() -> None:
    """Else each block's arrays go back to the kernel, at 75,000 page faults for 256 MB of logs."""
    _call("mallopt", _MMAP_THRESHOLD, 3 << 20)
    _call("mallopt", _TRIM_THRESHOLD, 16 << 20)
    _call("mallopt", _ARENA_MAX, 1)  # a thread's own arena could not be trimmed


def release_memory() -> None:
    """glibc keeps what a job's temporary arrays took: 20 to 40 MB for a million events."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    with suppress(AttributeError, OSError):
        getattr(ctypes.CDLL(None), name)(*arguments)
