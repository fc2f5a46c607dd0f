"""A minimal Kubernetes API client."""

from __future__ import annotations

import base64
import http.client
import json
import random
import ssl
from typing import Any

from cluster import API_PORT, Cluster
from plan import Client

Json = dict[str, Any]


def data_object(name: str, size: int, rng: random.Random) -> Json:
    """A body that is valid both as a ConfigMap and as a Secret."""
    value = base64.b64encode(rng.randbytes(size * 3 // 4)).decode()
    return {"metadata": {"name": name}, "data": {"value": value}}


class Api:
    """One keep-alive connection of one client. Status 0 means that no answer came."""

    def __init__(self, cluster: Cluster, client: Client, timeout: float = 70) -> None:
        self._cluster, self._timeout = cluster, timeout
        self._certificate = cluster.client_certificates.get(client.user)
        self._connection = self._connect()
        self.headers = {
            "User-Agent": client.agent,
            "Accept": "application/json",
            "Content-Type": "application/json",
        }
        if client.user in cluster.tokens and self._certificate is None:
            self.headers["Authorization"] = f"Bearer {cluster.tokens[client.user]}"

    def call(self, method: str, path: str, body: Json | None = None) -> tuple[int, bytes]:
        try:
            payload = None if body is None else json.dumps(body).encode()
            self._connection.request(method, path, payload, self.headers)
            response = self._connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException):
            self._connection.close()
            return 0, b""
        if response.status == 401:  # Only a new handshake presents a renewed certificate.
            self._connection.close()
            self._connection = self._connect()
        return response.status, answer

    def create(self, path: str, body: Json) -> None:
        status, answer = self.call("POST", path, body)
        if status != 201:
            raise RuntimeError(f"POST {path}: {status} {answer[:300]!r}")

    def _connect(self) -> http.client.HTTPSConnection:
        context = ssl.create_default_context(cafile=self._cluster.cert)
        if self._certificate is not None:
            context.load_cert_chain(self._certificate)
        return http.client.HTTPSConnection("127.0.0.1", API_PORT, context=context, timeout=self._timeout)
