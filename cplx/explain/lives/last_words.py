"""Finds the line with which a process died, and reads it as an operation, its target and the error."""

import re
from collections.abc import Iterator

import numpy as np

from cplx.arrays import Array
from cplx.deferred import regex
from cplx.explain import symptom_kinds as kind
from cplx.explain.context import Context
from cplx.explain.lives.parts import Part, parts_of
from cplx.explain.lives.runs import Life, Run, lives_of
from cplx.explain.logs import RUNTIMES
from cplx.explain.wording import GoError, full_text, read_error
from cplx.model import ETCD, KUBELET, SECOND, Event, Level
from cplx.store.reading import events
from cplx.store.snapshot import Snapshot
from cplx.store.understood import is_unparsed

# systemd tells of an exit at once. The kubelet notices one within a few seconds.
_NOTICED = 5 * SECOND
_MOST_READ = 60  # of the latest deaths of a part
_MOST_ADVICE = 3  # lines
_PANIC = regex(r"^(?:panic|fatal error): |^\"?Observed a panic")
# A paste may begin below the line that says why the program panicked.
_PANICS_STACK = regex(r"goroutine \d+ \[running\]:(?s:.*)\n[ \t]*(?:runtime\.\w*)?panic\w*\(")
HEADLESS_PANIC = "a panic whose first line is missing"
_FRAME = regex(r"^\s*([\w./-]+\.(?:\(\*?\w+(?:\[\.\.\.\])?\)\.)?[\w.]+)\(", re.MULTILINE)
_NOT_THE_CULPRIT = regex(
    r"^(?:runtime|panic|sync|internal|log)\b|util/runtime\.|klog|go\.uber\.org/zap|capnslog"
)
_BARE_ERROR = regex(r"\b(?:error|failed|unable|cannot|invalid|refused|denied|no such)\b", re.IGNORECASE)
_REASON = regex(rf"{_BARE_ERROR.pattern}|(?<!\S)--\w", re.IGNORECASE)
# A line of the help that a program prints after its error.
_USAGE = regex(r"\s*(?:-\w, )?--[\w.-]+(?: \w+)? {2,}")
# A paste may begin in the middle of a stack.
_STACK = regex(r"created by \S+|\s*/\S+\.(?:go|s):\d+|[\w./*()-]+\((?:[{0]|\.\.\.|\))")
# A line that begins so is the rest of a sentence, as after a command's output.
_CONTINUES = "with "
# A paste may keep only the end of klog's header.
_WITHOUT_HEADER = regex(rf"(?!\S+\.go:\d+\]|{_CONTINUES})[A-Za-z]")
# `kubectl logs` ends a log with these when it cannot go on reading it.
_OF_THE_READER = regex(
    r"fsnotify|container logs|container not found|NotFound|unexpected EOF|http2:|from (?:server|daemon)"
    r"|docker (?:API|daemon)|systemd\[1\]",
    re.IGNORECASE,
)


def read_last_words(event: Event) -> GoError:
    text = full_text(event, _bare_error(event))
    if is_headless := _PANICS_STACK.match(event.message):
        text = HEADLESS_PANIC
    if is_headless or _PANIC.match(event.message):
        stack = f"{event.message}\n{event.fields.get('stacktrace', '')}"
        frames = (frame for frame in _FRAME.findall(stack) if not _NOT_THE_CULPRIT.search(frame))
        if function := next(frames, None):
            return GoError(f"{text}, in {function.rpartition('/')[2]}")
    return read_error(text)


def _bare_error(event: Event) -> str | None:
    """An error that a program prints with no header is read as a part of the routine line before it."""
    if event.level >= Level.ERROR:
        return None
    later = (
        text
        for text in event.message.split("\n")[1:]
        if text[:1].strip() and not text.startswith((_CONTINUES, "}"))
    )
    return next((text for text in later if _BARE_ERROR.search(text)), None)


def unmarked_last_words(context: Context) -> Array:
    """The rows of the lines that came right before a death, where no line was marked as a crash."""
    rows = [row for life in lives_of(context) for row in _unmarked(context, life)]
    rows += [row for part in parts_of(context).all if (row := _bare_last_line(context, part)) is not None]
    return np.array(sorted(set(rows)), np.uint32)


def _bare_last_line(context: Context, part: Part) -> int | None:
    """A Go program prints the error that ends it with no header, so such a last line is an exit."""
    logs = context.logs
    if not part.origins or part.component in RUNTIMES:
        return None
    rows = logs.last_rows[part.origins]
    row = int(rows[np.lexsort((rows, logs.snapshot.time[rows]))[-1]])
    # A pasted log in Kubernetes' own format may be too short to tell its component.
    if not part.is_known and not (logs.is_excerpt and logs.snapshot.writer(row).format == "klog"):
        return None
    (event,) = events(logs.snapshot, [row], numbered=False)
    # A container that fails at once leaves one line. The kubelet never logs so little.
    is_alone = logs.counts[part.origins].sum() == 1 and part.component != KUBELET
    if _is_bare(logs.snapshot, row):
        has_headers = any(
            not logs.snapshot.writers[origin].format.endswith("text") for origin in part.origins
        )
        # In the journal, etcd up to 3.4 writes all its own lines without a header.
        has_headers &= not (
            part.component == ETCD and logs.snapshot.writer(row).format.startswith(("syslog", "journal"))
        )
        # The first line of a log's tail can be the rest of a record, and takes its time from another log.
        follows_its_own = row > 0 and int(logs.snapshot.columns.origin[row - 1]) in part.origins
        text = (
            event.message
            if _WITHOUT_HEADER.match(event.message) and (is_alone or (has_headers and follows_its_own))
            else None
        )
    else:
        text = _bare_error(event)
    return row if text and _BARE_ERROR.search(text) and not _OF_THE_READER.search(text) else None


def _is_bare(snapshot: Snapshot, row: int) -> bool:
    return bool(is_unparsed(snapshot, np.array([row]))[0]) or snapshot.writer(row).format.endswith("text")


def _unmarked(context: Context, life: Life) -> Iterator[int]:
    snapshot = context.logs.snapshot
    silent = [
        (run, following)
        for run, following in zip(life.runs, [*life.runs[1:], None], strict=True)
        if run.has_died
        and not run.witnesses & {kind.CRASH, kind.LEASE_LOST, kind.PANICKED, kind.OUT_OF_MEMORY}
    ]
    last_lines = [
        (run, row)
        for run, following in silent[-_MOST_READ:]
        if (row := _line_before_the_end(context, life, run, following)) is not None
    ]
    read = events(snapshot, [row for _, row in last_lines], numbered=False)
    for (run, row), event in zip(last_lines, read, strict=True):
        # An error in the usual form may be mere chance, unless the process then chose to exit.
        has_exited = run.exits and any(
            "code=exited" in one.message for one in context.at(run.exits).sample(2)
        )
        if _USAGE.match(event.message) or _STACK.match(event.message):
            continue
        is_bare = _is_bare(snapshot, row)
        if (has_exited and (is_bare or event.level >= Level.ERROR)) or (
            _BARE_ERROR.search(event.message) if is_bare else _bare_error(event)
        ):
            yield row
            yield from _reasons_before(context, life.part, row) if has_exited and is_bare else ()


def _reasons_before(context: Context, part: Part, last_row: int) -> Iterator[int]:
    """A program may follow its reason with some lines of advice."""
    snapshot = context.logs.snapshot
    for row in range(last_row - 1, max(last_row - 1 - _MOST_ADVICE, -1), -1):
        is_own = int(snapshot.columns.origin[row]) in part.origins and _is_bare(snapshot, row)
        if not is_own or snapshot.time[last_row] - snapshot.time[row] >= SECOND // 4:
            return
        if not _REASON.search(next(events(snapshot, [row], numbered=False)).message):
            return
        yield row


def _line_before_the_end(context: Context, life: Life, run: Run, following: Run | None) -> int | None:
    rows, times = parts_of(context).own_lines(life.part)
    ended = run.last_seen or run.ended or 0
    at = int(
        times.searchsorted(min(ended + SECOND, following.began - 1) if following else ended + SECOND, "right")
    )
    return int(rows[at - 1]) if at and times[at - 1] >= max(run.began - SECOND, ended - _NOTICED) else None
