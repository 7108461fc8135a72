"""What each Chainsaw operation does to a cluster, and the clean-up after a scenario."""

import secrets
import time
from contextlib import suppress

from tests.chainsaw.trees import mismatches
from tests.support.api_client import MERGE_PATCH, ApiError, wait_for

# These must not pass for the refusal that a scenario expects.
_OUTAGES = ("failed calling webhook", "by a fault in Ostiary", "it could not be checked")


class Failure(Exception):
    """The scenario does not hold. `final` says that trying again would hide that."""

    def __init__(self, message, final=False):
        super().__init__(message)
        self.final = final


def poll(attempt, timeout):
    """Repeat until `attempt` raises nothing, quickly at first."""
    deadline, pause = time.monotonic() + timeout, 0.05
    time.sleep(pause)  # As Chainsaw does; some scenarios race a controller and count on losing.
    while True:
        try:
            return attempt()
        except (Failure, ApiError) as error:
            if getattr(error, "final", False) or time.monotonic() > deadline:
                raise Failure(str(error)) from None
        time.sleep(pause)
        pause = min(pause * 1.4, 1)


class Cluster:
    """One scenario's view of the cluster: its own namespace, and what it has created."""

    def __init__(self, api, namespace=None):
        self._api = api
        self.namespace = namespace or f"chainsaw-{secrets.token_hex(4)}"
        self._has_namespace = False
        self._created = []

    def write(self, verb, body, expectations, bindings, dry_run=False):
        """One try at `create`, `apply`, `update` or `patch`."""
        error = None
        try:
            body = self._write(verb, self._placed(body), "All" if dry_run else "")
        except ApiError as refusal:
            error = str(refusal)
        _check(body, error, expectations, bindings)

    def delete(self, reference, expectations, bindings, timeout, propagation="Background"):
        for found in self._candidates(reference):
            error = None
            try:
                self._delete(found, propagation)
            except ApiError as refusal:
                error = str(refusal)
            _check(found, error, expectations, bindings)
            if error is None:
                poll(lambda found=found: self._require_gone(found), timeout)

    def require(self, expected, bindings):
        """One try at `assert`: some object matches."""
        problems = []
        for candidate in self._candidates(expected):
            found = list(mismatches(self._placed(expected), candidate, bindings))
            if not found:
                return
            problems.append((len(found), f"{_describe(candidate)}: {'; '.join(found)}"))
        raise Failure(min(problems)[1] if problems else f"{_describe(self._placed(expected))}: not found")

    def forbid(self, expected, bindings):
        """One try at `error`: no object matches."""
        for candidate in self._candidates(expected):
            if not any(mismatches(self._placed(expected), candidate, bindings)):
                raise Failure(f"{_describe(candidate)}: matches, and should not")

    def clean_up(self, timeout):
        """Delete what was created, last first. Namespaces take seconds to go, so nothing waits for them."""
        problems = []
        for body in reversed(self._created):
            try:
                poll(lambda body=body: self._delete(body), timeout)
                if body["kind"] != "Namespace":
                    poll(lambda body=body: self._require_gone(body), timeout)
            except Failure as failure:
                problems.append(str(failure))
        if problems:
            raise Failure(f"cleanup: {'; '.join(problems)}")

    def _write(self, verb, body, dry_run):
        api, metadata = self._api, body.get("metadata", {})
        named = metadata.get("name")
        current = named and api.get(body["apiVersion"], body["kind"], named, metadata.get("namespace"))
        if verb == "create" and current:
            raise Failure(f"{_describe(body)}: already exists")
        if verb in ("update", "patch") and not current:
            raise Failure(f"{_describe(body)}: does not exist")
        if not current:
            if body["kind"] == "Pod":
                self._await_service_account(metadata["namespace"])
            created = api.create(body, dryRun=dry_run)
            if not dry_run:
                self._created.append(created)
            return created
        body = {**body, "metadata": {**metadata, "resourceVersion": current["metadata"]["resourceVersion"]}}
        try:
            if verb == "update":
                return api.replace(body, dryRun=dry_run)
            return api.request("PATCH", api.path_of(body, dryRun=dry_run), body, MERGE_PATCH)
        except ApiError as error:
            # A lost race must not pass for the refusal that a scenario expects.
            if error.status == 409:
                raise Failure(str(error)) from None
            raise

    def _await_service_account(self, namespace):
        """Until it exists Pods are refused, which too could pass for an expected refusal.

        A scenario's own policy may be what keeps it from ever existing.
        """
        with suppress(TimeoutError):
            wait_for(lambda: self._api.get("v1", "ServiceAccount", "default", namespace), timeout=10)

    def _placed(self, body):
        """Put a namespaced object that names no namespace in the scenario's own, made on first use."""
        metadata = body.get("metadata") or {}
        if (
            metadata.get("namespace")
            or not self._api.resource(body["apiVersion"], body["kind"])["namespaced"]
        ):
            return body
        if not self._has_namespace:
            self._write(
                "apply", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}, ""
            )
            self._has_namespace = True
        return {**body, "metadata": {**metadata, "namespace": self.namespace}}

    def _candidates(self, body):
        metadata = self._placed(body).get("metadata") or {}
        kind, namespace = (body["apiVersion"], body["kind"]), metadata.get("namespace")
        if metadata.get("name"):
            found = self._api.get(*kind, metadata["name"], namespace)
            return [found] if found else []
        selector = ",".join(f"{key}={value}" for key, value in (metadata.get("labels") or {}).items())
        return self._api.list(*kind, namespace, labelSelector=selector)

    def _delete(self, body, propagation="Background"):
        self._api.delete(*_address(body), propagationPolicy=propagation)

    def _require_gone(self, body):
        found = self._api.get(*_address(body))
        if found and found["metadata"]["uid"] == body["metadata"]["uid"]:
            raise Failure(f"{_describe(body)}: was not deleted")


def _check(body, error, expectations, bindings):
    if error and any(outage in error for outage in _OUTAGES):
        raise Failure(f"{_describe(body)}: {error}")
    bindings = {**bindings, "error": error}
    checks = [
        expectation["check"]
        for expectation in expectations
        if not any(mismatches(expectation.get("match") or {}, body, bindings))
    ]
    problems = [problem for check in checks for problem in mismatches(check, body, bindings)]
    if problems:
        # Chainsaw would try again, and take a refused update for the refused creation that was due.
        raise Failure(
            f"{_describe(body)}: {'; '.join(problems)} ({error or 'it was accepted'})", final=not error
        )
    if error and not checks:
        raise Failure(f"{_describe(body)}: {error}")


def _address(body):
    return body["apiVersion"], body["kind"], body["metadata"]["name"], body["metadata"].get("namespace")


def _describe(body):
    metadata = body.get("metadata") or {}
    return f"{body['kind']} {metadata.get('namespace', '')}/{metadata.get('name', '*')}"
