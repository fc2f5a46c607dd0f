"""The entry point: whatever happens, one clear message and the right exit status."""

import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

import click

from cplx import __version__
from cplx.cli.commands import cplx
from cplx.cli.console import say
from cplx.model import CplxError
from cplx.store.heap import keep_scratch_memory


class _Signalled(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def main() -> NoReturn:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # else numpy starts a thread and a buffer per core
    if getattr(sys, "frozen", False):
        # The single executable's own libraries must not reach ssh or journalctl.
        os.environ["LD_LIBRARY_PATH"] = os.environ.pop("LD_LIBRARY_PATH_ORIG", "")
    keep_scratch_memory()
    gc.set_threshold(50_000)  # loading makes many short-lived tuples and no cycles
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _raise_signalled)
    status = _run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # a reader thread may be blocked on a pipe, and freeing every array takes time


def _raise_signalled(number: int, frame: object) -> NoReturn:
    raise _Signalled(number)


def _run(arguments: list[str]) -> int:
    try:
        return int(cplx.main(arguments, "cplx", standalone_mode=False) or 0)
    except click.ClickException as error:
        say(f"{error.format_message()} See `cplx --help`.")
        return error.exit_code
    except CplxError as error:
        say(str(error))
        return error.exit_status
    except _Signalled as signalled:
        return 128 + signalled.number
    except SystemExit as ended:
        return ended.code if isinstance(ended.code, int) else 1
    except MemoryError:
        say("out of memory: load less, for example with --since")
    except Exception as error:
        say(crash_report(error))
    return 1


def crash_report(error: BaseException) -> str:
    """Only the code's own places: an exception's text or a variable could hold log content."""
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    places = [f"  {'/'.join(frame.filename.split('/')[-2:])}:{frame.lineno} {frame.name}" for frame in frames]
    heading = (
        f"internal error ({type(error).__name__}) in cplx {__version__}. Please report it with these lines:"
    )
    return "\n".join([heading, *places])
