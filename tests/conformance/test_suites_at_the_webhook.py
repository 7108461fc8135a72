"""The suites that need no injected values give the same denials and objects through a running gateway.

Policies are loaded in batches. Those that only validate do not affect each other, so they share a batch
with one suite that mutates.
"""

import contextlib
import functools
import json
from concurrent.futures import ThreadPoolExecutor

import jsonpatch

from ostiary.dialects.compiler import compile_documents
from ostiary.dialects.units import NATIVE_GROUP
from ostiary.documents.document import Document
from ostiary.engine.evaluation import validate
from ostiary.engine.snapshot import Snapshot
from ostiary.engine.verdict import ObjectName, decide
from ostiary.facts.files import FileFacts, Mocks
from ostiary.ir.effects import Mutate, Validate
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context
from ostiary.model.request import Request
from ostiary.model.result import Action, Status
from ostiary.model.values import equal
from ostiary.tools.inputs.values import SuppliedValues
from tests.support.gateway import patch_of, review_of, serving, wait_for
from tests.support.samples import thing
from tests.support.suites import case_suites, corpus_suites, loaded_suites

GATEWAYS = 3  # A reload is mostly a wait for the next poll of the files.


def has(suite, effect):
    return any(isinstance(rule.effect, effect) for policy in suite.loaded.policies for rule in policy.rules)


def needs_nothing(suite):
    world = suite.world
    plain = (
        world.values == SuppliedValues()
        and world.mocks == Mocks()
        and not (world.supplied or world.connected)
    )
    return plain and not any(subject.is_payload for subject in suite.subjects)


def enforced(body):
    if not isinstance(spec := body.get("spec"), dict):
        return body
    kind = body["kind"]
    if kind in ("ClusterPolicy", "Policy"):
        rules = [
            rule | {"validate": rule["validate"] | {"failureAction": "Enforce", "failureActionOverrides": []}}
            if rule.get("validate")
            else rule
            for rule in spec["rules"]
        ]
        spec = spec | {"rules": rules, "admission": True, "validationFailureActionOverrides": []}
    elif kind.endswith(("ValidatingPolicy", "ValidatingAdmissionPolicyBinding")):
        spec = spec | {"validationActions": ["Deny"]}
    if "evaluation" in spec:
        spec = spec | {"evaluation": spec["evaluation"] | {"admission": {"enabled": True}}}
    return body | {"spec": spec}


def documents_of(suite):
    """Offline, a native policy runs even with no binding; a gateway needs one."""
    units = suite.loaded.units.values()
    bindings = [
        thing(
            unit.document.api_version,
            f"{unit.ref.kind}Binding",
            unit.ref.name,
            spec={"policyName": unit.ref.name},
        )
        for unit in units
        if unit.ref.group == NATIVE_GROUP and not unit.companions
    ]
    written = [each.body for unit in units for each in (unit.document, *unit.companions)]
    return list(map(enforced, written + bindings))


@functools.cache
def refs_of(suite):
    return {unit.ref for unit in suite.loaded.units.values()}


def batches_of(suites):
    batches = [[suite] for suite in suites if has(suite, Mutate)]
    for suite in suites:
        if not has(suite, Mutate):
            apart = (
                each for each in batches if all(refs_of(other).isdisjoint(refs_of(suite)) for other in each)
            )
            min(apart, key=len).append(suite)
    return batches


def post(connection, path, review):
    connection.request("POST", path, json.dumps(review), {"Content-Type": "application/json"})
    return json.load(connection.getresponse())["response"]


def differences_in(suite, connection, batch):
    """Yield what differs for each resource, or None where all agrees."""
    for operation in {entry.operation for entry in suite.entries}:
        for subject in suite.subjects:
            answers, body = suite.answers(subject, operation), subject.body
            mutations = [answer for answer in answers if answer.phase is Phase.MUTATE]
            if mutations:
                response = post(
                    connection, "/mutate", review_of(body, operation or "CREATE", user=suite.world.user)
                )
                if not response["allowed"]:
                    erred = any(
                        result.status is Status.ERROR for answer in mutations for result in answer.results
                    )
                    yield None if erred else (subject.identity, response)
                    continue
                body = jsonpatch.apply_patch(body, patch_of(response))
                if not equal(body, mutations[-1].after):
                    yield subject.identity, body, mutations[-1].after
            review = review_of(body, operation or "CREATE", user=suite.world.user)
            response, request = post(connection, "/validate", review), Request(review["request"])
            results = validate(batch, Context(request, FileFacts())).finish()
            verdict = decide(results, ObjectName(request.route.kind, request.namespace, request.name))
            failing = {
                (result.policy, result.message)
                for answer in answers
                for result in answer.results
                if answer.phase is Phase.VALIDATE and result.status is Status.FAIL
            }
            denying = {
                (result.policy, result.message)
                for result in results
                if result.policy in refs_of(suite)
                and result.status is Status.FAIL
                and Action.DENY in result.actions
            }
            answered = (response["allowed"], response.get("status", {}).get("message", ""))
            same = answered == (verdict.allowed, verdict.message) and denying == failing
            yield None if same else (subject.identity, answered, verdict, denying ^ failing)


def run_batches(batches, folder):
    def load(batch):
        documents = [body for suite in batch for body in documents_of(suite)]
        (folder / ".next").write_text(json.dumps(documents))
        (folder / ".next").replace(folder / "policies.json")
        compiled = compile_documents(map(Document, documents))
        return Snapshot(compiled.policies, compiled.exceptions).for_admission()

    outcomes = []
    snapshot = load(batches[0])
    with serving(folder, "--workers", "1") as gateway, contextlib.closing(gateway.connect()) as connection:
        for number, batch in enumerate(batches, 1):
            if number > 1:
                snapshot = load(batch)
            wait_for(
                lambda loads=number: "".join(gateway.log).count("policies loaded") >= loads, "the reload"
            )
            outcomes += [each for suite in batch for each in differences_in(suite, connection, snapshot)]
    return outcomes


def test_the_webhook_agrees_with_the_suites(tmp_path_factory):
    loaded = (suite for listed in corpus_suites() + case_suites() for suite in loaded_suites(listed.file))
    suites = [
        suite for suite in loaded if needs_nothing(suite) and (has(suite, Validate) or has(suite, Mutate))
    ]
    batches = batches_of(suites)
    shares = [batches[first::GATEWAYS] for first in range(GATEWAYS)]
    with ThreadPoolExecutor(GATEWAYS) as pool:
        runs = pool.map(run_batches, shares, [tmp_path_factory.mktemp("policies") for _ in shares])
        outcomes = [each for run in runs for each in run]
    print(f"{len(outcomes)} resources of {len(suites)} suites, in {len(batches)} batches")
    assert len(outcomes) > 3000
    assert not any(outcomes), "\n".join(map(str, filter(None, outcomes)))
