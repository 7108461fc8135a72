"""A small blocking Kubernetes client for tests, which shares no code with the one under test."""

import http.client
import json
import threading
import time
from urllib.parse import quote, urlencode, urlsplit

from ostiary.process.trust import client_context

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def wait_for(condition, what="a condition", timeout=60, interval=0.05):
    """Poll until `condition` gives something true, and return that. API and socket errors mean "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = condition()
            if last:
                return last
        except (ApiError, OSError, http.client.HTTPException) as error:
            last = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}; last saw {last!r}")
        time.sleep(interval)


class ApiClient:
    """Safe to share between threads: each has its own connection."""

    def __init__(self, url, ca_file, token):
        self._address = urlsplit(url).netloc
        self._tls = client_context(ca_file)
        self._token = token
        self._local = threading.local()
        self._resources = {}

    def raw(self, method, path, body=None, content_type="application/json", headers=None):
        """The status, headers and bytes of one call."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type, **(headers or {})}
        payload = None if body is None else json.dumps(body).encode()
        while True:
            reused = getattr(self._local, "connection", None)
            connection = reused or http.client.HTTPSConnection(self._address, context=self._tls, timeout=70)
            self._local.connection = None
            try:
                connection.request(method, path, payload, headers)
                response = connection.getresponse()
                content = response.read()
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                # Only a connection that went stale while idle deserves another try.
                if reused is None or isinstance(error, TimeoutError):
                    raise
            else:
                self._local.connection = connection
                return response.status, response.headers, content

    def request(self, method, path, body=None, content_type="application/json", headers=None):
        status, _, content = self.raw(method, path, body, content_type, headers)
        if status >= 400:
            try:
                message = json.loads(content)["message"]
            except (ValueError, KeyError):
                message = content.decode(errors="replace")
            raise ApiError(status, message)
        return json.loads(content)

    def resource(self, api_version, kind):
        """The discovery entry of a kind."""
        if (api_version, kind) not in self._resources:
            for entry in self.request("GET", _group_path(api_version))["resources"]:
                if "/" not in entry["name"]:
                    self._resources[api_version, entry["kind"]] = entry
        if (api_version, kind) not in self._resources:
            raise ApiError(404, f'no matches for kind "{kind}" in version "{api_version}"')
        return self._resources[api_version, kind]

    def path(self, api_version, kind, name=None, namespace=None, subresource=None, **query):
        resource = self.resource(api_version, kind)
        parts = [_group_path(api_version)]
        if namespace and resource["namespaced"]:
            parts += ["namespaces", quote(namespace, safe="")]
        parts += [resource["name"], *(quote(part, safe=":") for part in (name, subresource) if part)]
        given = {key: value for key, value in query.items() if value}
        return "/".join(parts) + (f"?{urlencode(given)}" if given else "")

    def path_of(self, body, named=True, **query):
        metadata = body.get("metadata") or {}
        name = metadata.get("name") if named else None
        namespace = metadata.get("namespace") or "default"
        return self.path(body["apiVersion"], body["kind"], name, namespace, **query)

    def get(self, api_version, kind, name, namespace=None):
        """The object, or None."""
        try:
            return self.request("GET", self.path(api_version, kind, name, namespace))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(self, api_version, kind, namespace=None, **query):
        items = self.request("GET", self.path(api_version, kind, None, namespace, **query))["items"]
        return [{"apiVersion": api_version, "kind": kind, **item} for item in items]

    def create(self, body, **query):
        return self.request("POST", self.path_of(body, named=False, **query), body)

    def replace(self, body, **query):
        return self.request("PUT", self.path_of(body, **query), body)

    def apply(self, body, **query):
        """Server-side apply."""
        path = self.path_of(body, fieldManager="tests", force="true", **query)
        return self.request("PATCH", path, body, APPLY_PATCH)

    def patch(self, api_version, kind, name, namespace, patch, **query):
        """A JSON Patch if `patch` is a list, otherwise a merge patch."""
        path = self.path(api_version, kind, name, namespace, **query)
        return self.request("PATCH", path, patch, JSON_PATCH if isinstance(patch, list) else MERGE_PATCH)

    def delete(self, api_version, kind, name, namespace=None, **options):
        """Whether there was such an object."""
        try:
            self.request("DELETE", self.path(api_version, kind, name, namespace), options or None)
        except ApiError as error:
            if error.status == 404:
                return False
            raise
        return True


def _group_path(api_version):
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
