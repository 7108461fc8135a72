"""JMESPath against jmespath.py, and the catalogue's Pod Security policies in classic form against CEL."""

from collections.abc import Callable
from functools import partial

import jmespath

from benchmarks.harness import CORPUS, Report, interleave, microseconds_each
from benchmarks.reviewing import reviewer
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.yaml_reader import parse_documents
from ostiary.lang.jmespath.compiler import compile_jmespath
from ostiary.lang.scope import BUDGET, Context, Scope, root_scope
from ostiary.model.lookups import FactTable
from ostiary.model.request import Request
from ostiary.model.result import Result, Status
from ostiary.model.values import Json
from ostiary_loadtest.traffic.mix import pod_samples

_REVIEWS = 300
_EXPRESSIONS = {
    "path": "request.object.metadata.name",
    "default": "request.object.metadata.labels.team || 'none'",
    "projection": "request.object.spec.containers[].image",
    "nested flatten": "request.object.spec.[ephemeralContainers, initContainers, containers][].ports[].containerPort",
    "filter": "request.object.spec.containers[?securityContext.allowPrivilegeEscalation == `false`].name",
    "functions": "length(request.object.spec.containers[?starts_with(image, 'ghcr.io/') || contains(name, 'app')])",
    "selection": "request.object.spec.containers[].{name: name, cpu: resources.requests.cpu}",
}


def run(report: Report) -> None:
    requests = [sample.review["request"] for sample in pod_samples(_REVIEWS)]
    _expressions(report, requests)
    _pod_security(report, requests)


def _expressions(report: Report, requests: list[Json]) -> None:
    report.section("JMESPath, against jmespath.py's precompiled search")
    scopes = [root_scope(Context(Request(request), FactTable())) for request in requests]
    documents = [{"request": request} for request in requests]
    for name, source in _EXPRESSIONS.items():
        ours, theirs = compile_jmespath(source).run, jmespath.compile(source).search
        report.check(
            f"{name}: the values are the same", _search(ours, scopes) == list(map(theirs, documents))
        )
        contenders = {"ours": partial(_search, ours, scopes), "theirs": partial(_each, theirs, documents)}
        times = interleave({key: microseconds_each(work, len(requests)) for key, work in contenders.items()})
        report.figure(f"{name}: Ostiary", times["ours"], "µs")
        report.figure(f"{name}: times faster", times["theirs"] / times["ours"], "x", at_least=5)


def _each(search: Callable[[Json], Json], inputs: list[Json]) -> list[Json]:
    return list(map(search, inputs))


def _search(search: Callable[[Scope], Json], scopes: list[Scope]) -> list[Json]:
    for scope in scopes:
        scope.context.budget = BUDGET
    return _each(search, scopes)


def _pod_security(report: Report, requests: list[Json]) -> None:
    catalogue = CORPUS / "policies"
    names = sorted(
        str(path.relative_to(catalogue / "pod-security-cel") / f"{path.name}.yaml")
        for path in catalogue.glob("pod-security-cel/*/*")
    )
    names = [name for name in names if (catalogue / "pod-security" / name).exists()]
    report.section(f"The {len(names)} Pod Security policies that the catalogue has in both forms")
    reviews = {}
    for form in ("pod-security", "pod-security-cel"):
        texts = ((catalogue / form / name).read_text() for name in names)
        policies = compile_documents(
            document for text in texts for document in parse_documents(text)
        ).policies
        reviews[form] = partial(_review_all, reviewer(policies), requests)
    # The catalogue's CEL form of this one lets a Pod have no profile, and its classic form does not.
    verdicts = [[failed - {"restrict-seccomp-strict"} for failed in review()] for review in reviews.values()]
    report.check("the same policies fail each Pod", verdicts[0] == verdicts[1] and any(verdicts[0]))
    times = interleave(
        {form: microseconds_each(work, len(requests), 0.5) for form, work in reviews.items()}, 7
    )
    report.figure("classic form, per review", times["pod-security"], "µs")
    report.figure("CEL form, per review", times["pod-security-cel"], "µs")
    report.figure("classic over CEL", times["pod-security"] / times["pod-security-cel"], "x", at_most=1.5)


def _review_all(review: Callable[[Json], list[Result]], requests: list[Json]) -> list[set[str]]:
    return [
        {each.policy.name for each in review(request) if each.status not in (Status.PASS, Status.SKIP)}
        for request in requests
    ]
