"""What `migrate` calls exact loads in Kyverno, and does there what its original does.

Here `theirs` is the original's effect, and `ours` that of the converted policies, both in the real program.
"""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from msgspec.structs import replace

from ostiary.analysis.schemas import Schemas
from ostiary.facts.files import FileFacts
from ostiary.model.pod_controllers import POD_CONTROLLERS
from ostiary.model.request import request_for
from ostiary.tools.linting.differences.rows import check_differences
from ostiary.tools.migrating.converter import convert
from ostiary.tools.migrating.kyverno.program import find_kyverno
from ostiary.tools.migrating.kyverno.trials import check_in_kyverno
from ostiary.tools.migrating.verifying.comparison import SideBySide
from ostiary.tools.migrating.verifying.samples import USER, derived_requests
from tests.differential.comparison import Comparison
from tests.support.migrated_catalogue import catalogue_files, classic_units, cluster_of, suites_of
from tests.support.needs import program

SAMPLED_POLICIES = 5
DERIVED_PER_RULE = 48


def compare(rng, long):
    kyverno, files = find_kyverno(str(program("kyverno"))), catalogue_files()
    assert not kyverno.has_network, "the catalogue names outside hosts, so `unshare -rn` must work"
    if not long:
        files = list(islice(filter(converts_exactly, rng.sample(files, len(files))), SAMPLED_POLICIES))
    seeds = [rng.random() for _ in files]
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda file, seed: list(compare_file(kyverno, file, seed)), files, seeds):
            yield from found


def converts_exactly(file):
    """Many of the catalogue's policies are not classic, and would leave a sample with nothing to compare."""
    return any(each.is_exact for each in convert(classic_units(file), Schemas()))


def compare_file(kyverno, file, seed):
    for policy in convert(classic_units(file), Schemas()):
        if policy.is_exact:
            suites = list(suites_of(file.parent))
            cluster = [each for suite in suites for each in cluster_of(suite)]
            requests = requests_for(policy, suites, FileFacts(cluster, complete=True), random.Random(seed))
            name = f"{file.parent.parent.name}/{file.stem}"
            yield from comparisons(name, policy, check_in_kyverno(kyverno, policy, [], requests, cluster))


def requests_for(policy, suites, facts, rng):
    """The program takes 50 ms for an object, so of each kind it gets one or two for each outcome.

    They come from the policy's own suite, from its Pods put in each controller, and from the fields that it reads.
    """
    bodies = [subject.body for suite in suites for subject in suite.subjects]
    bodies += [in_controller(pod, each) for pod in bodies if pod["kind"] == "Pod" for each in POD_CONTROLLERS]
    requests, namespace = [request_for(body, user=USER) for body in bodies], policy.unit.ref.namespace
    for rule in policy.rules:
        requests += derived_requests(rule, DERIVED_PER_RULE, namespace, ["CREATE"], rng.random())
    rng.shuffle(requests)
    judge, kinds = SideBySide(policy), {each.kind for each in POD_CONTROLLERS}
    return [
        *judge.telling((each for each in requests if each.route.kind in kinds), facts, 1),
        *judge.telling((each for each in requests if each.route.kind not in kinds), facts, 2),
    ]


def in_controller(pod, controller):
    own = {key: value for key, value in pod["metadata"].items() if key in ("name", "namespace")}
    rest = {key: value for key, value in pod["metadata"].items() if key not in own}
    body = {"spec": pod["spec"]} | ({"metadata": rest} if rest else {})
    for key in reversed(controller.template):
        body = {key: body}
    api_version = f"{controller.group}/{controller.version}".lstrip("/")
    return {"apiVersion": api_version, "kind": controller.kind, "metadata": own, **body}


def comparisons(name, policy, check):
    yield Comparison(name, "loads", check.refusal or check.not_run or "loads")
    if check.refusal:
        return
    judge = SideBySide(policy)
    for trial in check.trials:
        case = (name, trial.request.object, check.original_not_run, *trial.messages)
        differences = list(judge.between(trial.request, trial.before, trial.after))
        if not differences:
            yield Comparison(case, trial.before.verdicts, trial.after.verdicts)
        for each in differences[:1]:
            yield Comparison((*case, each.what), each.before, each.after, known(policy, judge, trial, each))
    for each in judge.between(None, *check.generated):
        yield Comparison((name, each.what), each.before, each.after)


def known(policy, judge, trial, difference):
    """No translation can agree with both engines where they differ on the original. It follows Ostiary."""
    if any(judge.between(trial.request, trial.in_ostiary, trial.after)):
        return ""
    before, after = (
        replace(each, mutated=in_any_order(each.mutated)) for each in (trial.before, trial.after)
    )
    if not any(judge.between(trial.request, before, after)):
        return "merge-keeps-order"
    verdicts = difference.before, difference.after
    if verdicts == ("allowed", "a violation") and '"*"' in json.dumps(trial.request.object):
        return "requester-pattern"
    row = "foreach-precondition-missing-key"
    named = any(row in problem.message for problem in check_differences(policy.policy, Schemas()))
    return row if verdicts == ("a violation", "allowed") and named else ""


def in_any_order(value):
    if isinstance(value, dict):
        return {key: in_any_order(value[key]) for key in sorted(value)}
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return sorted(map(in_any_order, value), key=str)
    return value
