"""Every policy of Kyverno's catalogue loads, but for those that verify images or signed manifests."""

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from ostiary.model.values import dig
from tests.support.needs import shared

# Its context is Go code, and its JMESPath has a `? :` operator: Kyverno cannot load it either.
NOT_A_POLICY = "schedule-based-quotas"


def catalogue_files():
    return sorted(file for file in shared("corpus/policies").rglob("*.yaml") if file.stem == file.parent.name)


def verifies_signatures(document):
    rules = dig(document.body, "spec", "rules") or ()
    return document.kind == "ImageValidatingPolicy" or any(
        "verifyImages" in rule or dig(rule, "validate", "manifests") for rule in rules
    )


def test_the_catalogue_loads():
    assert len(catalogue_files()) == 520
    faults = {}
    for file in catalogue_files():
        documents = read_documents([file])
        if not any(map(verifies_signatures, documents)):
            try:
                assert compile_documents(documents).policies, file
            except InputError as error:
                faults[file.stem] = str(error)
    assert list(faults) == [NOT_A_POLICY], "\n".join(faults.values())
