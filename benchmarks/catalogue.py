"""The policies of Kyverno's catalogue that a benchmark can run, and know the answers of."""

from collections.abc import Iterator, Sequence

from benchmarks.harness import CORPUS
from ostiary.documents.document import Document
from ostiary.documents.files import read_documents
from ostiary.model.errors import OstiaryError
from ostiary.model.values import JsonObject, dig
from ostiary_loadtest.oracle import Oracle
from ostiary_loadtest.traffic.mix import cluster_samples, pod_samples

_CLASSIC_KINDS = ("ClusterPolicy", "Policy")


def validating_policies() -> list[JsonObject]:
    """Those whose verdicts on the cluster mix are known beforehand."""
    requests = [sample.review["request"] for sample in cluster_samples(150)]
    return [
        body
        for body, oracle in _policies("validate", ("ValidatingPolicy", "NamespacedValidatingPolicy"))
        if all(case.allowed is not None for case in oracle.cases(requests, {"validate": "/validate"}))
    ]


def mutating_policies() -> list[JsonObject]:
    """Those that are known to admit a Pod, so that its answer is a patch."""
    requests = [sample.review["request"] for sample in pod_samples(5)]
    return [
        body
        for body, oracle in _policies("mutate", ("MutatingPolicy", "NamespacedMutatingPolicy"))
        if all(case.allowed for case in oracle.cases(requests, {"mutate": "/mutate"}))
    ]


def _policies(effect: str, cel_kinds: Sequence[str]) -> Iterator[tuple[JsonObject, Oracle]]:
    """The policies with only this effect, each named after its folder too."""
    for path in sorted((CORPUS / "policies").rglob("*.yaml")):
        if path.stem != path.parent.name:
            continue
        for document in read_documents([path], locate=False, on_duplicate=lambda _: None):
            rules = dig(document.body, "spec", "rules") or ()
            if document.kind not in (*_CLASSIC_KINDS, *cel_kinds) or not all(
                effect in each for each in rules
            ):
                continue
            name = f"{path.relative_to(CORPUS / 'policies').parts[0]}-{document.name}"
            body = document.body | {"metadata": document.body["metadata"] | {"name": name}}
            try:
                yield body, Oracle([Document(body)])
            except OstiaryError as error:
                print(f"  left out, since it does not load: {' '.join(str(error).split())[:150]}")
