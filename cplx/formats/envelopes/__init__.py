"""Prefixes and wrappers that runtimes and tools put around each line. The first that fits is peeled."""

from cplx.formats.envelopes import cri, docker, journal, k0s, kubectl, loki, prefixes, syslog

ENVELOPES = (
    cri.CRI,
    docker.DOCKER,
    journal.JOURNAL_JSON,
    loki.LOKI_JSON,
    loki.LOKI_TEXT,
    syslog.SYSLOG,
    kubectl.TIMESTAMPS,
    kubectl.PREFIX,
    k0s.K0S,
    prefixes.STERN_JSON,
    prefixes.COMPOSE,
    prefixes.TALOS,
    prefixes.STERN,
    prefixes.STERN_WITH_NAMESPACE,
)
