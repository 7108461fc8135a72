"""Reads a request's URL: which webhook it is for, its timeout, and whether it holds the proof."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias
from urllib.parse import parse_qs

from ostiary.cluster.webhooks.proof_paths import split_proof
from ostiary.ir.call_roles import split_role
from ostiary.ir.selection import is_converted
from ostiary.model.duration import SECOND, parse_duration
from ostiary.model.values import JsonObject
from ostiary_gateway.http.replies import RequestRefused
from ostiary_gateway.paths import WebhookTarget, split_path

# From an AdmissionRequest to the fields of its AdmissionResponse, without the uid.
RouteHandler: TypeAlias = Callable[[JsonObject], Awaitable[JsonObject]]

DEFAULT_TIMEOUT, MAX_TIMEOUT = 10.0, 30.0  # the API server's
_MAX_URLS = 4096


class WebhookRoutes:
    def __init__(self) -> None:
        self.handlers: dict[str, RouteHandler] = {}  # for the paths that policies do not answer
        self.known: dict[str, WebhookTarget] = {}  # by URL
        self._proofs: frozenset[str] | None = None  # outside a cluster, every caller is trusted

    def add(self, path: str, handler: RouteHandler) -> None:
        self.handlers[path] = handler
        self.known.clear()

    def trust(self, proofs: frozenset[str]) -> None:
        if proofs != self._proofs:
            self._proofs = proofs
            self.known.clear()

    def parse(self, url: str) -> WebhookTarget:
        path, _, query = url.partition("?")
        proof, path = split_proof(path)
        role, path = split_role(path)
        webhook, selection = ("", "") if path in self.handlers else split_path(path) or (None, "")
        if webhook is None:
            raise RequestRefused(404, "no such path; POST an AdmissionReview to /validate or /mutate")
        path = f"/{webhook}{selection}" if webhook else path
        proven = self._proofs is None or proof in self._proofs
        # The API server soon stops waiting for a call that only observes, and its results still count.
        timeout = MAX_TIMEOUT if role.observes else _timeout(query)
        target = WebhookTarget(path, webhook, selection, timeout, proven, is_converted(selection), role)
        if len(self.known) >= _MAX_URLS:
            self.known.clear()
        self.known[url] = target
        return target


def _timeout(query: str) -> float:
    timeout = DEFAULT_TIMEOUT
    for text in parse_qs(query).get("timeout", ()):
        nanoseconds = parse_duration(text)
        if nanoseconds is None or nanoseconds <= 0:
            raise RequestRefused(400, "the timeout is not a positive duration; write it like ?timeout=10s")
        timeout = min(nanoseconds / SECOND, MAX_TIMEOUT)
    return timeout
