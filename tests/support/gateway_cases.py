"""Policies, Pods, load and an outside service for tests of a running gateway."""

import contextlib
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.gateway import PATIENCE, review_of, wait_for

_MAX_REVIEWS_PER_CLIENT = 100_000
# Quadratic in the Pod's `work` list, so that a request chooses what it costs.
COSTLY = "object.spec.?work.orValue([]).all(a, object.spec.work.all(b, string(a + b).size() > 0))"


def policy(name, *expressions, resources=("pods",), group="", namespace=None, **spec):
    rule = {
        "apiGroups": [group],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": list(resources),
    }
    return {
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "NamespacedValidatingPolicy" if namespace else "ValidatingPolicy",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "spec": {
            "validationActions": ["Deny"],
            "matchConstraints": {"resourceRules": [rule]},
            "autogen": {"podControllers": {"controllers": []}},
            "validations": [{"expression": each, "message": "refused"} for each in expressions],
        }
        | spec,
    }


def forbid(label, **details):
    """A policy, named `no-LABEL`, that denies objects with that label."""
    return policy(f"no-{label}", f"!('{label}' in object.metadata.labels)", **details)


def many_audits():
    """Enough audited policies for a gateway to run them after its answer. They fail Pods labelled `odd`."""
    return [
        policy(f"audit-{n}", "!('odd' in object.metadata.labels)", validationActions=["Audit"])
        for n in range(64)
    ]


def runaway(name, label, **spec):
    """A native policy that runs for many seconds on Pods with a label, though each binding is in budget."""
    numbers = str(list(range(150)))
    loop = f"{numbers}.all(a, {numbers}.all(b, string(a + b + size(object.metadata.name)).size() > 0))"
    written = policy(name, f"!('{label}' in object.metadata.labels) || {loop}", **spec)
    del written["spec"]["autogen"], written["spec"]["validationActions"]
    api = {"apiVersion": "admissionregistration.k8s.io/v1"}
    binding = api | {
        "kind": "ValidatingAdmissionPolicyBinding",
        "spec": {"policyName": name, "validationActions": ["Deny"]},
    }
    bindings = [binding | {"metadata": {"name": f"{name}-{index}"}} for index in range(1500)]
    return [written | api | {"kind": "ValidatingAdmissionPolicy"}, *bindings]


def write(file, *documents):
    """Replace a file in one step, as an editor or the kubelet does."""
    hidden = file.with_name(f".{file.name}")
    hidden.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": documents}))
    hidden.replace(file)
    return file


def pod(*labels, namespace="shop", name="web", kind="Pod", api_version="v1", **spec):
    """The review of a new Pod with these labels."""
    metadata = {"name": name, "namespace": namespace, "labels": dict.fromkeys(labels, "yes")}
    containers = [{"name": "web", "image": "nginx:1.29"}]
    return review_of(
        {
            "apiVersion": api_version,
            "kind": kind,
            "metadata": metadata,
            "spec": {"containers": containers} | spec,
        }
    )


def message(response):
    return response.get("status", {}).get("message", "")


class Load:
    """Clients that send good and bad Pods in turn, and note each answer that `forbid("bad")` would not give."""

    def __init__(self, gateway, clients=6):
        self.answered = 0
        self.faults = []
        self._gateway = gateway
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._send) for _ in range(clients)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.go_on()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def go_on(self, reviews=100):
        goal = self.answered + reviews
        wait_for(lambda: self.answered >= goal or self.faults, "more answers")

    def _send(self):
        with contextlib.closing(self._gateway.connect()) as connection:
            for number in range(_MAX_REVIEWS_PER_CLIENT):
                if self._stop.wait(0.002):
                    return
                review = pod("bad") if number % 2 else pod()
                try:
                    connection.request("POST", "/validate?timeout=30s", json.dumps(review).encode())
                    response = json.loads(connection.getresponse().read())["response"]
                except Exception as error:
                    self.faults.append(error)
                    return
                wanted = (
                    review["request"]["uid"],
                    not number % 2,
                    "Policy no-bad failed: refused" if number % 2 else "",
                )
                if (response["uid"], response["allowed"], message(response)) != wanted:
                    self.faults.append(response)
                self.answered += 1


class Outside(ThreadingHTTPServer):
    """An HTTP service that echoes the path. Paths under /held wait until `release` is set."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Echo)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.calls = Counter()
        self.release = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()


class _Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls[self.command, self.path] += 1
        if self.path.startswith("/held"):
            self.server.release.wait(PATIENCE)
        body = json.dumps({"path": self.path}).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
