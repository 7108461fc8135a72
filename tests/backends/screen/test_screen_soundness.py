"""The screen never errs, and passes only what the engine allows, by our own CEL engine."""

import random
from collections import Counter

import pytest

from ostiary.backends.cel.screen.joining import join_screen, other_resources
from ostiary.documents.files import read_documents
from ostiary.lang.podsecurity.standard import LATEST
from tests.differential.classic_filters import NAMESPACES
from tests.differential.perturbing import perturbed
from tests.support import random_rules, screens
from tests.support.cel_policies import compiled, controller_of, resource
from tests.support.classic_policies import classic
from tests.support.migrated_catalogue import catalogue_files
from tests.support.needs import shared
from tests.support.screened_catalogue import catalogue_entry, library_entries
from tests.support.screens import Screened, as_sent

PASSED, CALLED_IN_VAIN, DENIED = (True, True), (False, True), (False, False)
OPERATIONS = ("CREATE", "CREATE", "UPDATE", "DELETE")
CLUSTER = [
    resource("Namespace", name, "", labels=labels | {"kubernetes.io/metadata.name": name})
    for name, labels in NAMESPACES.items()
]


def any_request(rng, body, relatives):
    operation = rng.choice(OPERATIONS)
    old = rng.choice([each for each in relatives if each["kind"] == body["kind"]])
    return as_sent(body, operation, old if operation == "UPDATE" else None)


@pytest.mark.parametrize("make", random_rules.MAKERS, ids=lambda make: make.__name__)
def test_random_rules(make):
    rng, seen = random.Random(17), Counter()
    for policies, objects in random_rules.trials(make, rng, 30):
        screened = Screened(policies, CLUSTER)
        for body in objects:
            request = any_request(rng, body, objects) if make is random_rules.selectors else as_sent(body)
            seen[screened.judge(request)] += 1
    assert min(seen[PASSED], seen[DENIED]) > 20


def test_random_matches_on_resources_that_are_not_listed(monkeypatch):
    monkeypatch.setattr(
        screens,
        "join_screen",
        lambda rules, routes: join_screen(rules, [other_resources(routes[0].operation)]),
    )
    rng, seen = random.Random(18), Counter()
    for policies, objects in random_rules.trials(random_rules.selectors, rng, 40):
        screened = Screened(policies, CLUSTER)
        seen.update(screened.judge(any_request(rng, body, objects)) for body in objects)
    assert min(seen[PASSED], seen[DENIED]) > 20


def judged(entries, rng):
    """Of the policies with no obstacle: the verdicts on their own objects, and on changed ones."""
    own, changed = Counter(), Counter()
    for entry in entries:
        screened = Screened(entry.policies, entry.cluster)
        objects = [each for each in entry.objects if each.get("metadata") and as_sent(each)][:6]
        for body in objects:
            request = any_request(rng, perturbed(rng, body, objects), objects)
            verdicts = screened.judge(as_sent(body)), request and screened.judge(request)
            if not screened.obstacles:
                own[verdicts[0]] += 1
                changed[verdicts[1]] += 1
    return own, changed


def test_a_sample_of_the_catalogue():
    rng = random.Random(17)
    own, changed = judged(map(catalogue_entry, rng.sample(catalogue_files(), 70)), rng)
    assert own[PASSED] > 20 * own[CALLED_IN_VAIN]
    assert min(own[PASSED], changed[PASSED], changed[DENIED]) > 15


def test_gatekeeper_templates_with_a_cel_form():
    own, _ = judged(library_entries(), random.Random(17))
    assert own[PASSED] > 10
    assert own[CALLED_IN_VAIN] == 0


@pytest.mark.parametrize("version", ["v1.24", f"v1.{LATEST}"])
@pytest.mark.parametrize("level", ["baseline", "restricted"])
def test_pod_security_passes_just_the_pods_that_meet_the_level(level, version):
    folder = shared("corpus/pod-security-admission/test/testdata") / level / version
    rule = {"validate": {"podSecurity": {"level": level, "version": version}}}
    screened = Screened(compiled(classic(rule)).policies)
    files = sorted(folder.glob("*/*.yaml"))
    assert files
    for at, file in enumerate(files):
        pod = read_documents([file])[0].body
        pod["metadata"]["namespace"] = "shop"
        body = controller_of("CronJob", pod) if at % 4 == 0 else pod
        assert screened.judge(as_sent(body)) == (PASSED if file.parent.name == "pass" else DENIED), file
