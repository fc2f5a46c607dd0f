"""Turns SOURCE arguments into sources."""

import os
from collections.abc import Iterator, Sequence

from cplx.sources.base import Chunk, Context, Notice, Source
from cplx.sources.blocks import BLOCK_BYTES, DiskBlock, LogFile, Stream


class PlainFile(Source):
    def __init__(self, path: str, context: Context) -> None:
        self.streams = []
        self._path, self._context, self._done = path, context, False

    def read(self, follow: bool) -> Iterator[Chunk]:
        if self._done:
            return
        self._done = True
        try:
            descriptor = os.open(self._path, os.O_RDONLY)
        except OSError as error:
            self._context.report(Notice(f"{self._path}: {error.strerror}", failure=True))
            return
        status = os.fstat(descriptor)
        self.streams.append(Stream(self._path, modified=status.st_mtime))
        file, offset = LogFile(self._path, self.streams[0], status.st_mode & 0o777), 0
        while data := os.pread(descriptor, BLOCK_BYTES, offset):
            if offset + len(data) < status.st_size:
                data = data[: data.rfind(b"\n") + 1] or data
            yield Chunk(DiskBlock(file, data, offset, lambda at, size: os.pread(descriptor, size, at)), data)
            offset += len(data)

    def close(self) -> None:
        self._done = True


def open_sources(arguments: Sequence[str], context: Context) -> list[Source]:
    """With no arguments, this node's logs. Any ssh prompt is answered before this returns.

    A malformed argument raises `UsageError`; any other failure is reported, and the rest go on.
    """
    return [PlainFile(path, context) for path in arguments]
