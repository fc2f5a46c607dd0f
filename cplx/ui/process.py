"""Settings of the process that keep the explorer quick to answer."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# How long a busy thread may keep the GIL from the one that answers keys. Python's 5 ms add up to a lag.
_SWITCH_SECONDS = 0.0005


@contextmanager
def starting_up() -> Iterator[None]:
    """Imports make many objects and no garbage: looking for some costs 30 ms, then and at later keys."""
    os.environ.setdefault("ESCDELAY", "30")  # milliseconds until Textual takes a lone Esc for the key
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.setswitchinterval(_SWITCH_SECONDS)
