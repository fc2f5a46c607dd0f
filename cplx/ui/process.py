"""Settings of the process that keep the explorer quick to answer and small."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# How long a busy thread may keep the GIL from the one that answers keys. Python's 5 ms add up to a lag.
_SWITCH_SECONDS = 0.0005
_M_ARENA_MAX = -8


@contextmanager
def starting_up() -> Iterator[None]:
    """Imports make many objects and no garbage: looking for some costs 30 ms, then and at later keys."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)  # a thread's own arena could not be trimmed
    os.environ.setdefault("ESCDELAY", "30")  # milliseconds until Textual takes a lone Esc for the key
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(_SWITCH_SECONDS)


def release_memory() -> None:
    """glibc keeps what a job's temporary arrays took: 20 to 40 MB for a million events."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    with suppress(AttributeError, OSError):  # another C library
        getattr(ctypes.CDLL(None), name)(*arguments)
