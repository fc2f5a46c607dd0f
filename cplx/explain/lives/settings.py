"""The version and the flags with which a process starts, as its own log states them."""

from collections.abc import Iterable

from cplx.arrays import RowNumbers
from cplx.deferred import regex
from cplx.formats.record import text_of
from cplx.store.reading import events
from cplx.store.search import contains
from cplx.store.snapshot import Snapshot

# The version is in the line that announces the start, or in one of the next. The flags come before it.
VERSION_LINES, FLAG_LINES = 4, 400

_FLAG = regex(r'FLAG: --([\w-]+)="(.*)"')
_VERSION = regex(r"(?:(?:etcd )?Version: |Starting (?:k3s|rke2) (?=v\d))(\S+)")
_VERSION_FIELDS = ("etcd-version", "version", "kubeletVersion")


def version_in(snapshot: Snapshot, rows: RowNumbers) -> str | None:
    """The rows begin with the line that announces a start."""
    for count, one in enumerate(events(snapshot, rows[:VERSION_LINES], numbered=False)):
        if match := _VERSION.match(one.message):
            return match[1]
        stated = () if count else map(text_of, map(one.fields.get, _VERSION_FIELDS))
        if version := next(filter(None, stated), None):
            return version
    return None


def kubernetes_flags_in(snapshot: Snapshot, rows: RowNumbers) -> dict[str, str]:
    """A component of Kubernetes lists all of its flags from -v=1 on, also those that were not given."""
    lines = events(snapshot, rows[contains(snapshot, rows, "FLAG: --")], numbered=False)
    return {match[1]: match[2] for one in lines if (match := _FLAG.match(one.message))}


def etcd_arguments_in(snapshot: Snapshot, rows: RowNumbers) -> dict[str, str]:
    """The last command line that etcd logged in these rows."""
    for one in events(snapshot, rows[contains(snapshot, rows, "Running: ")][-1:], numbered=False):
        if isinstance(arguments := one.fields.get("args"), list):
            return flags_of(map(text_of, arguments))
    return {}


def flags_of(words: Iterable[str]) -> dict[str, str]:
    """Reads `--name=value`, `--name value` and a bare `--name`."""
    found: dict[str, str] = {}
    bare = None
    for word in words:
        if word.startswith("-"):
            name, has_value, value = word.lstrip("-").partition("=")
            found[name], bare = (value, None) if has_value else ("true", name)
        elif bare:
            found[bare], bare = word, None
    return found
