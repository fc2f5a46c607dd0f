"""Prefixes, wrappers and layouts that runtimes and tools put around each line.

Every declaration in the modules imported here counts. Their order means nothing: see `Fit`.
"""

from types import ModuleType

from cplx.formats.envelopes import (  # noqa: F401
    aws,
    azure,
    containers,
    gke,
    grep,
    indented_json,
    journal,
    k0s,
    learned,
    loki,
    otlp,
    shippers,
    syslog,
    tables,
    talos,
)
from cplx.formats.envelopes.kinds import Envelope

_MODULES = [one for one in list(globals().values()) if isinstance(one, ModuleType)]
_DECLARED = {one for module in _MODULES for one in vars(module).values() if isinstance(one, Envelope)}
ENVELOPES = tuple(sorted(_DECLARED, key=lambda envelope: (envelope.fit, envelope.name, envelope.samples)))
#: The names of the envelopes in whose bytes a record's text is not found.
REWRITING = frozenset(envelope.name for envelope in ENVELOPES if envelope.rewrites)
