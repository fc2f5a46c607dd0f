"""Reads one log across its files, and follows it through rotation."""

import posixpath
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from cplx.sources.base import PATIENCE_SECONDS, Chunk
from cplx.sources.blocks import Stream
from cplx.sources.compression import Allowance, decompress, read_head
from cplx.sources.content import COMPRESSED, SAMPLE_BYTES, Kind, Refused, kind_of
from cplx.sources.cursor import Cursor, Moved
from cplx.sources.intake import Intake
from cplx.sources.machine import Entry, Handle, Machine
from cplx.sources.pieces import HeldBytes
from cplx.sources.rotation import rotated
from cplx.sources.selection import Found, in_order
from cplx.sources.unpacking import Packed, unpack

# A rotation that is under way can spoil a search of the folder. After this many, the next poll tries again.
MAX_SEARCHES = 8


class RotatingLog:
    """Reads a backlog of files, oldest first, and stays on the last.

    When that file's bytes are no longer where they were, or the live path names another file, the folder is
    searched for them by content. Reading goes on there, and the files that are newer become the backlog.
    """

    def __init__(self, files: Sequence[Found], machine: Machine, intake: Intake, *, streamed: bool) -> None:
        last = files[-1]
        name = last.entry.path if len(files) == 1 else rotated(last.entry.path).live
        self.stream = Stream(machine.label(name), last.place.component, last.place.node)
        self.can_grow = True
        self._machine, self._intake, self._streamed = machine, intake, streamed
        self._within = last.within
        self._live = last.entry
        self._backlog = deque(file.entry for file in files)
        self._cursor: Cursor | None = None
        self._cursor_is_spent = False  # it then only marks where the log stood
        self._heads: dict[
            bytes, tuple[int, int]
        ] = {}  # of the files that are done with, and their identities
        self._read_up_to = files[0].entry.modified - 1  # the mtime of the newest bytes read
        self._surveyed: list[Entry | None] = []
        self._changed_at = time.monotonic() - max(0.0, machine.now() - last.entry.modified)
        self._search_first = False
        intake.bytes_expected += sum(entry.size for entry in self._backlog)

    @property
    def watched(self) -> list[str]:
        """The paths whose change calls for a `poll`."""
        on_older_file = (
            self._cursor and not self._cursor_is_spent and self._cursor.entry.path != self._live.path
        )
        return (
            [self._live.path, self._cursor.entry.path]
            if self._cursor and on_older_file
            else [self._live.path]
        )

    def expect(self, entry: Entry) -> None:
        """klog has no live path: it starts each file under a newer name."""
        if rotated(entry.path).age > rotated(self._live.path).age:
            self._live, self.can_grow = entry, True

    def has_read(self, entry: Entry, head: bytes) -> bool:
        """Whether this is one of the log's files under a name that rotation does not explain."""
        known = (
            {**self._heads, self._cursor.head: self._cursor.entry.identity} if self._cursor else self._heads
        )
        return any(
            identity == entry.identity and _start_alike(head, start) for start, identity in known.items()
        )

    def read(self, follow: bool) -> Iterator[Chunk]:
        """The first pass."""
        yield from self._catch_up(wait_for_half_line=follow)
        self._streamed = True
        if follow and self.can_grow and self._cursor is None:
            # Nothing marks where an empty log stands, except the files that were rotated before now.
            with suppress(OSError, Moved):
                family = self._family()
                if family[-1:] == [self._live]:
                    self._heads.update((self._head_of(entry), entry.identity) for entry in family[-2:-1])

    def poll(self, survey: Mapping[str, Entry]) -> Iterator[Chunk]:
        surveyed, cursor = [survey.get(path) for path in self.watched], self._cursor
        live = surveyed[0]
        if surveyed != self._surveyed:
            if self._surveyed or live != self._live:
                self._changed_at = time.monotonic()
            if live:
                self.stream.modified = max(live.modified, self.stream.modified or 0)
            self._surveyed = surveyed
            is_on_live = (
                cursor and not self._cursor_is_spent and live and live.identity == cursor.entry.identity
            )
            self._search_first |= not is_on_live
            if cursor and live and is_on_live:
                self._read_up_to = live.modified
        elif not (self._search_first or self._half_line_is_due or self._is_on_deleted_file):
            return
        yield from self._catch_up(wait_for_half_line=True)

    @property
    def _half_line_is_due(self) -> bool:
        return self._cursor is not None and self._cursor.has_half_line and self._is_idle

    @property
    def _is_idle(self) -> bool:
        return time.monotonic() - self._changed_at >= PATIENCE_SECONDS

    @property
    def _is_on_deleted_file(self) -> bool:
        """Its writer may hold it open too, and no path shows it grow."""
        return self._cursor is not None and not self._cursor_is_spent and self._surveyed[-1] is None

    def _catch_up(self, *, wait_for_half_line: bool) -> Iterator[Chunk]:
        for _ in range(MAX_SEARCHES):
            try:
                if self._search_first:
                    self._search()
                    self._search_first = False
                yield from self._read_backlog(wait_for_half_line)
                return
            except (Moved, FileNotFoundError):
                self._search_first = True
            except OSError as error:
                self._intake.fail(self.stream.name, error)
                self._search_first, self._cursor_is_spent = False, True
                return
        if not wait_for_half_line:
            self._intake.fail(self.stream.name, "changed again and again while it was being read")

    def _read_backlog(self, wait_for_half_line: bool) -> Iterator[Chunk]:
        while True:
            if self._cursor and not self._cursor_is_spent:
                to_the_end = bool(self._backlog) or not wait_for_half_line or self._is_idle
                yield from self._cursor.read(to_the_end=to_the_end, streamed=self._streamed)
            if not self._backlog:
                return
            entry = self._backlog.popleft()
            try:
                yield from self._begin(entry)
            except FileNotFoundError:
                raise
            except OSError as error:
                self._intake.fail(self._machine.label(entry.path), error)
                self.can_grow = self.can_grow and (self._streamed or bool(self._backlog))

    def _begin(self, entry: Entry) -> Iterator[Chunk]:
        """Puts the cursor on a plain file; reads any other whole."""
        name, handle = self._machine.label(entry.path), self._machine.open(entry)
        start = handle.read_at(0, SAMPLE_BYTES)
        if not start:
            self._intake.new_file(name, self.stream, entry.mode, entry.modified)
            self._read_up_to = max(self._read_up_to, entry.modified)
            return
        if self._cursor and self._cursor.head:
            self._heads[self._cursor.head] = self._cursor.entry.identity
        self._cursor, self._cursor_is_spent, self._read_up_to = None, False, entry.modified
        if kind_of(start) is Kind.TEXT:
            file = self._intake.new_file(name, self.stream, entry.mode, entry.modified)
            self._cursor = Cursor(handle, entry, file, self._intake)
            return
        if entry.path == self._live.path:
            self.can_grow = False
        else:
            self._heads[read_head(handle)] = entry.identity
        allowance = Allowance(entry.size)
        packed = Packed(
            name, self.stream, entry.mode, entry.modified, allowance, self._within, self._streamed
        )
        try:
            yield from unpack(packed, self._counting(handle), self._intake, (handle, entry.size))
        except FileNotFoundError:
            self._intake.fail(name, "removed while it was being read")

    def _counting(self, handle: Handle) -> Iterator[bytes]:
        for piece in handle.pieces():
            self._intake.bytes_read += len(piece)
            yield piece

    def _head_of(self, entry: Entry) -> bytes:
        return read_head(self._machine.open(entry))

    def _family(self) -> list[Entry]:
        """The log's files now, oldest first. A listing is not atomic, so it must come out the same twice."""
        path = self._machine.resolve(self._live.path) if self._live.is_link else self._live.path
        live, newest = rotated(path)

        def listing() -> list[Entry]:
            files = (entry for entry in self._machine.entries(posixpath.dirname(path)) if entry.is_file)
            return [e for e in files if (name := rotated(e.path)).live == live and name.age <= newest]

        try:
            first, second = listing(), listing()
        except FileNotFoundError:
            return []
        if [(e.path, e.identity) for e in first] != [(e.path, e.identity) for e in second]:
            raise Moved
        files = in_order(second, self._head_of)
        return [entry._replace(path=self._live.path) if entry.path == path else entry for entry in files]

    def _search(self) -> None:
        family = [
            entry for entry in self._family() if entry.size
        ]  # a writer moves on only with its first line
        index = self._find_cursor(family)
        self._backlog = deque(self._unread(family) if index is None else family[index + 1 :])

    def _unread(self, family: list[Entry]) -> list[Entry]:
        """With the cursor's file gone: those after the newest that is known, or else those changed since."""
        live = [entry for entry in family if entry.path == self._live.path]
        known = [*self._heads, *([self._cursor.head] if self._cursor else [])]
        live_head = self._head_of(live[0]) if live else b""
        newer: list[Entry] = []
        for entry in reversed(family[: len(family) - len(live)]):
            head = self._head_of(entry)
            if any(_start_alike(head, other) for other in known):
                return newer + live
            if not _start_alike(head, live_head):  # copytruncate has made its copy and not yet truncated
                newer.insert(0, entry)
        return [entry for entry in newer if entry.modified > self._read_up_to] + live

    def _find_cursor(self, family: list[Entry]) -> int | None:
        """Points the cursor at the file that holds its bytes now, and returns that file's index."""
        cursor = self._cursor
        if cursor is None or not cursor.head:
            self._cursor_is_spent = True
            return None
        try:
            still_open = not self._cursor_is_spent and cursor.is_in(cursor.handle)
        except FileNotFoundError:
            still_open = False
        newest_first = range(len(family) - 1, -1, -1)
        for index in sorted(newest_first, key=lambda index: family[index].identity != cursor.entry.identity):
            entry, is_live = family[index], family[index].path == self._live.path
            handle = self._as_plain(entry, cursor)
            if handle and cursor.is_in(handle, or_cut_short=not is_live):
                # A deleted file that is still open has all its lines, even those that its copy missed.
                if entry.identity == cursor.entry.identity or is_live or not still_open:
                    cursor.handle = handle
                cursor.entry = entry
                self._cursor_is_spent = not cursor.is_in(cursor.handle)
                return index
        self._cursor_is_spent = not still_open
        return None

    def _as_plain(self, entry: Entry, cursor: Cursor) -> Handle | None:
        """The file's text, unless it is compressed and plainly not the cursor's."""
        handle = self._machine.open(entry)
        if (kind := kind_of(handle.read_at(0, SAMPLE_BYTES))) not in COMPRESSED:
            return handle
        head = read_head(handle)
        if not head.startswith((cursor.head, b"\0")):
            return None
        held = HeldBytes()
        with suppress(Refused):
            held.extend(Allowance(entry.size).spending(decompress(handle.pieces(), kind)))
        return held


def _start_alike(one: bytes, other: bytes) -> bool:
    return bool(one and other) and (one.startswith(other) or other.startswith(one))
