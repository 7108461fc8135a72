"""Past each limit comes a clear refusal, in a process that may use little memory and time."""

import json
import resource
import subprocess
import sys

import pytest

from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from tests.support.samples import cel_policy, classic, pod, rule, thing, validating

MEMORY_BYTES = 600 * 1024 * 1024
CPU_SECONDS = 20
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60))


def denying(key):
    deny = {"conditions": {"all": [{"key": key, "operator": "Equals", "value": 1}]}}
    return json.dumps(classic("p", rule("r", validate={"deny": deny})))


def template(rego):
    spec = {
        "crd": {"spec": {"names": {"kind": "T"}}},
        "targets": [{"target": "admission.k8s.gatekeeper.sh", "rego": rego}],
    }
    return json.dumps(thing("templates.gatekeeper.sh/v1", "ConstraintTemplate", "t", spec=spec))


def matching_each(names):
    policy = validating("p", "true")
    policy["spec"]["matchConstraints"]["resourceRules"][0] |= dict.fromkeys(
        ("apiGroups", "apiVersions", "resources"), names
    )
    return policy


CASES = {
    "file size": (lambda: "#" * (65 << 20), "larger than 64 MiB"),
    "nesting": (lambda: "".join(f"{' ' * n}a:\n" for n in range(2000)), "nested over 100 deep"),
    "alias expansion": (lambda: BOMB, "aliases expand to over 100,000 values"),
    "policy size": (
        lambda: json.dumps(classic("p", rule("r", validate={"message": "x" * (3 << 20)}))),
        "larger than 2 MiB",
    ),
    "rules": (lambda: json.dumps(classic("p", *(rule(f"r{n}") for n in range(1001)))), "limit is 1,000"),
    "validations": (
        lambda: json.dumps(cel_policy("ValidatingPolicy", "p", validations=[{"expression": "true"}] * 1001)),
        "limit is 1,000",
    ),
    "breadth": (lambda: json.dumps(matching_each([f"x{n}" for n in range(100)])), "50,000 combinations"),
    "CEL length": (lambda: json.dumps(validating("p", "true || " * 20_000 + "true")), "100,000"),
    "CEL nesting": (lambda: json.dumps(validating("p", "[" * 20_000 + "]" * 20_000 + " == []")), "nest"),
    "JMESPath length": (lambda: denying("{{ [" + "a, " * 200_000 + "a] }}"), "100,000"),
    "a long JMESPath within the limit runs": (
        lambda: denying("{{ [" + "a," * 5000 + "`1`][-1] }}"),
        "fail: 1",
    ),
    "JMESPath nesting": (lambda: denying("{{ " + "[" * 5000 + "a" + "]" * 5000 + " }}"), "nest"),
    "Rego length": (lambda: template("package t\n" + "p := 1\n" * 100_000), "500,000"),
    "Rego nesting": (lambda: template("package t\np := " + "[" * 5000), "nested over 40 deep"),
    "cost": (
        lambda: json.dumps(
            validating("p", "lists.range(9999).all(a, lists.range(9999).all(b, a + b >= size(object) * 0))")
        ),
        "cost limit exceeded",
    ),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


@pytest.mark.parametrize(("text", "refusal"), CASES.values(), ids=CASES)
def test_past_a_limit_comes_a_refusal(tmp_path, text, refusal):
    (tmp_path / "policy.yaml").write_text(text())
    (tmp_path / "pod.json").write_text(json.dumps(pod("web")))
    command = [sys.executable, "-m", "ostiary", "apply", "policy.yaml", "-r", "pod.json"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=capped, timeout=300
    )
    (tmp_path / "policy.yaml").unlink()
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr[-500:]
    assert refusal in done.stdout + done.stderr
    assert len(done.stderr) < 2000


def test_a_stored_policy_that_is_nested_deeply_still_has_a_digest():
    def nested(leaf):
        return Unit(Document(classic("p", extra=json.loads("[" * 400 + leaf + "]" * 400))))

    assert nested("1").digest() != nested("2").digest()
