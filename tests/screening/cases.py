"""The policies to try, each with the objects that its writes are made from."""

import copy
import json
import re
from collections import defaultdict
from typing import NamedTuple

from ostiary.analysis.lookups import lookups
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.documents.files import read_documents
from ostiary.engine.admission import admit
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.effects import Validate
from ostiary.model.errors import InputError
from ostiary.model.kinds import guess_plural
from ostiary.model.request import request_for
from ostiary_loadtest.traffic.mix import pod_samples
from tests.differential.classic_cases import cluster_policy, rule
from tests.differential.perturbing import places
from tests.support import pss_set
from tests.support.migrated_catalogue import catalogue_files
from tests.support.needs import shared

# The API server decodes a built-in kind into its types. These have a twin that takes any JSON.
OPEN_GROUP = "open.example.com"
OPEN_KINDS = {kind: f"Open{kind}" for kind in ("Pod", "Deployment", "Service", "Ingress")}
_POLICY_KINDS = ("ClusterPolicy", "ValidatingPolicy")


class Case(NamedTuple):
    name: str
    policies: list
    seeds: list
    looks_up: bool = False
    only_validates: bool = True
    live_share: float = 0  # of its writes, with the gateway in reach


def compiled(policies):
    return compile_documents(map(Document, policies)).policies


def catalogue_cases(wanted=lambda name: True):
    """One for each validating policy. One with no test objects borrows those of its other forms."""
    files, cases = catalogue_files(), []
    for file in files:
        name = str(file.parent.relative_to(shared("corpus/policies")))
        if wanted(name):
            bodies = [each.body for each in read_documents([file]) if each.kind in _POLICY_KINDS]
            if case := case_of(name, bodies, []):
                forms = [file, *(other for other in files if other.name == file.name)]
                seeds = next(filter(None, (_test_objects(each.parent) for each in forms)), [])
                cases.append(case._replace(seeds=seeds))
    return cases


def pss_cases():
    pods = _sample_pods(12, 0.25)
    forms = {"sets/pss-cel": pss_set.cel_form(), "sets/pss-classic": pss_set.classic_form()}
    return [case_of(name, policies, pods)._replace(live_share=0.25) for name, policies in forms.items()]


def standard_cases():
    """The Pod Security Standards as one rule, on Kubernetes' own examples."""
    files = sorted(shared("corpus/pod-security-admission").glob("test/testdata/*/v1.37/*/*.yaml"))
    pods = [each.body for each in read_documents(files)]
    spared = [{"controlName": "Capabilities", "images": ["*pause*"]}, {"controlName": "Host Namespaces"}]
    checks = {
        "baseline": {"level": "baseline", "version": "v1.24"},
        "restricted": {"level": "restricted", "version": "latest"},
        "excluding": {"level": "restricted", "version": "v1.29", "exclude": spared},
    }
    return [
        case_of(
            f"sets/standard-{name}",
            [cluster_policy(name, [rule("standard", validate={"podSecurity": check})], autogen="")],
            pods,
        )
        for name, check in checks.items()
    ]


def gatekeeper_cases():
    """The library's templates that have a CEL form, each with its first constraint."""
    cases = []
    for file in sorted(shared("corpus/gatekeeper-library").glob("library/*/*/template.yaml")):
        if "K8sNativeValidation" in file.read_text():
            constraint = min(file.parent.glob("samples/*/constraint.yaml"))
            examples = read_documents(sorted(file.parent.glob("samples/*/example*.yaml")))
            policies = [each.body for each in read_documents([file, constraint])]
            seeds = [each.body for each in examples if each.name]
            cases.append(Case(f"gatekeeper/{file.parent.name}", policies, seeds))
    return cases


def group_cases(rng, singles, count):
    """Two to five policies about one kind. In every third group the first policy only warns."""
    by_kind = defaultdict(list)
    for case in filter(_can_be_grouped, singles):
        by_kind[case.seeds[0]["kind"]].append(case)
    firsts = [case for alike in by_kind.values() if len(alike) > 1 for case in alike]
    groups = []
    for number in range(count if firsts else 0):
        alike = by_kind[rng.choice(firsts).seeds[0]["kind"]]
        group = _joined(f"groups/{number}", rng.sample(alike, rng.randint(2, min(5, len(alike)))))
        # Few of their own Pods satisfy them all.
        clean = _sample_pods(3, 0) if alike[0].seeds[0]["kind"] == "Pod" else []
        group = group._replace(seeds=clean + rng.sample(group.seeds, min(15, len(group.seeds))))
        if number % 3 == 0:  # A warning may use a webhook that fails open, so an outage would show nothing.
            group = group._replace(policies=[_warning(group.policies[0]), *group.policies[1:]], live_share=1)
        groups.append(group)
    return groups


def crowd_case(rng, singles):
    """Policies that one Pod satisfies, and too many for one expression."""
    pods = _sample_pods(6, 0)

    def satisfied(case):
        decision = admit(Snapshot(compiled(case.policies)), request_for(pods[0]), FileFacts())
        return decision.allowed and decision.results

    members = [case for case in singles if _can_be_grouped(case) and satisfied(case)]
    return _joined("sets/crowd", rng.sample(members, min(30, len(members))))._replace(seeds=pods)


def case_of(name, policies, seeds):
    policies = [pss_set.enforcing(each) for each in policies]
    try:
        rules = [rule for policy in compiled(policies) for rule in policy.rules]
    except InputError:
        return None
    validating = [rule for rule in rules if isinstance(rule.effect, Validate)]
    if not validating:
        return None
    # The API server has a namespace's labels at hand, for the webhook's selector.
    looks_up = any(what != "NamespaceLabels" for rule in validating for what, _ in lookups(rule))
    twins = [twin for each in policies if (twin := _about_open_kinds(each))]
    return Case(name, _named(name, policies + twins), seeds, looks_up, len(validating) == len(rules))


def _named(name, policies):
    stem = name.rpartition("/")[2][:50].lower()
    return [
        each | {"metadata": {"name": f"{stem}-{number}", "annotations": each["metadata"].get("annotations")}}
        for number, each in enumerate(policies)
    ]


def _about_open_kinds(policy):
    """The same checks for the twins of the kinds that it names, or None if they have none."""
    twin = copy.deepcopy(policy)
    for path, listed in list(places(twin["spec"])):
        if path[-1] == "kinds" and ("match" in path or "exclude" in path):
            listed[:] = [
                f"{OPEN_GROUP}/v1/{OPEN_KINDS.get(each.rpartition('/')[2], 'Unserved')}" for each in listed
            ]
        elif path[:2] == ("matchConstraints", "resourceRules") and len(path) == 3:
            names = {guess_plural(kind): guess_plural(other) for kind, other in OPEN_KINDS.items()}
            plurals = sorted({names.get(each, "unserved") for each in listed["resources"]})
            listed |= {"apiGroups": [OPEN_GROUP], "apiVersions": ["v1"], "resources": plurals}
    if "matchConstraints" in twin["spec"]:
        twin["spec"]["autogen"] = {"podControllers": {"controllers": []}}
    return (
        twin
        if re.search(r'/v1/Open|"open(pods|deployments|services|ingresses)"', json.dumps(twin["spec"]))
        else None
    )


def _can_be_grouped(case):
    return case.seeds and case.only_validates and not case.looks_up


def _joined(name, members):
    policies = _named(name.replace("/", "-"), [policy for case in members for policy in case.policies])
    listed = f" ({', '.join(case.name for case in members)})" if len(members) <= 5 else ""
    return Case(name + listed, policies, [seed for case in members for seed in case.seeds], live_share=0.4)


def _warning(policy):
    if policy["kind"] == "ValidatingPolicy":
        return policy | {"spec": policy["spec"] | {"validationActions": ["Warn"]}}
    audited = json.loads(json.dumps(policy["spec"]).replace('"Enforce"', '"Audit"'))
    return policy | {"spec": audited | {"emitWarning": True}}


def _sample_pods(count, violating):
    return [sample.manifest for sample in pod_samples(count, violating=violating)]


def _test_objects(folder):
    files = list(folder.glob(".chainsaw-test/*.yaml"))
    if (suite := folder / ".kyverno-test/kyverno-test.yaml").exists():
        files = [suite.parent / name for name in read_documents([suite])[0].body.get("resources", ())]
    found = []
    for file in sorted(files):
        try:
            found += [each.body for each in read_documents([file]) if each.name and each.kind]
        except InputError:
            continue
    return [each for each in found if "kyverno.io" not in each.get("apiVersion", "kyverno.io")]
