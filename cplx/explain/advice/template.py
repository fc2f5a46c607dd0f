"""Fills names into a step's text and command. The names come from logs, so each stays one shell word."""

import shlex
from collections.abc import Iterator, Mapping

from cplx.deferred import regex


class Shell(str):
    """Shell syntax that cplx wrote itself. It goes into a command as it is."""


Values = Mapping[str, str | None]

# What the incident tells, what the logs tell of the cluster, and how this distribution does things.
# docs/advice.md describes each name.
PLACEHOLDERS = frozenset(
    {
        *("culprit", "component", "node", "member", "proven_member", "added_member"),
        *("client", "user", "namespace", "service"),
        *("path", "folder", "address", "host", "port", "flag", "kubeadm_leaf"),
        *("manifest", "manifests", "image", "certificates", "settings", "data_dir", "metrics_url"),
        *("unit", "kubelet_unit", "runtime_unit", "kubectl", "etcdctl", "talosctl"),
        *("last_lines", "api_lines", "etcd_lines", "kubelet_lines"),
    }
)

# The shell, curl and Go templates use braces too: ${name}, %{name} and {{name}}.
_PLACEHOLDER = regex(r"(?<![$%{])\{([a-z_]+)\}")
_QUOTED = regex(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""")
_TAKES_A_DASH = (" -e ", " -- ")
_LONGEST_VALUE = 300


def check_text(text: str) -> None:
    """Raises ValueError for a placeholder that does not exist."""
    for name in _PLACEHOLDER.findall(text):
        if name not in PLACEHOLDERS:
            raise ValueError(f"{{{name}}} is no placeholder; these are: {', '.join(sorted(PLACEHOLDERS))}")


def check_command(command: str) -> None:
    """Raises ValueError unless every placeholder can be filled in as one word."""
    unquoted = _QUOTED.sub(" ", command)
    if "'" in unquoted or '"' in unquoted:
        raise ValueError("a quote is not closed")
    check_text(unquoted)
    for quoted in _QUOTED.findall(command):
        for name in _placeholders(quoted):
            raise ValueError(f"{{{name}}} must stand outside quotes, because cplx quotes it")


def fill_text(text: str, values: Values) -> str | None:
    """Returns None if a value is not known."""
    if not all(is_usable(values.get(name)) for name in _placeholders(text)):
        return None
    return _PLACEHOLDER.sub(lambda found: values[found[1]] or "", text)


def fill_command(command: str, values: Values) -> str | None:
    """Returns None if a value is not known, or if a program would take it for an option."""
    parts, done = [], 0
    for found in _PLACEHOLDER.finditer(command):
        if found[1] not in PLACEHOLDERS:  # as in awk '{print}'
            continue
        value, before = values.get(found[1]), command[: found.start()]
        if not value or not is_usable(value):
            return None
        if value.startswith("-") and not before.endswith(_TAKES_A_DASH):
            return None
        parts += [before[done:], value if isinstance(value, Shell) else shlex.quote(value)]
        done = found.end()
    return "".join(parts) + command[done:]


def is_usable(value: str | None) -> bool:
    """A control character would act on the terminal that a command is pasted into, even inside quotes."""
    if not value:
        return False
    return value.isprintable() and (isinstance(value, Shell) or len(value) <= _LONGEST_VALUE)


def _placeholders(text: str) -> Iterator[str]:
    return (name for name in _PLACEHOLDER.findall(text) if name in PLACEHOLDERS)
