"""The catalogue's and the Gatekeeper library's validating policies, set to enforce, with their test objects."""

from typing import NamedTuple

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from tests.support.migrated_catalogue import cluster_of, suites_of
from tests.support.needs import shared
from tests.support.screens import enforcing


class Entry(NamedTuple):
    name: str
    policies: list
    objects: list
    cluster: list


def catalogue_entry(file):
    policies = _enforcing(read_documents([file]))
    suites = suites_of(file.parent) if policies else []
    objects = [subject.body for suite in suites for subject in suite.subjects if not subject.is_payload]
    cluster = [each for suite in suites for each in cluster_of(suite)]
    return Entry(f"{file.parent.parent.name}/{file.stem}", policies, objects, cluster)


def library_entries():
    for file in sorted(shared("corpus/gatekeeper-library").rglob("suite.yaml")):
        for test in read_documents([file])[0].body["tests"]:
            documents = read_documents(file.parent / test[key] for key in ("template", "constraint"))
            policies = _enforcing(documents)
            cases = read_documents(file.parent / case["object"] for case in test["cases"])
            objects = [each.body for each in cases if each.kind != "AdmissionReview"]
            yield Entry(f"{file.parent.name}/{test['name']}", policies, objects, [])


def _enforcing(documents):
    try:
        return [each for each in map(enforcing, compile_documents(documents).policies) if each.rules]
    except InputError:  # A few of the catalogue's policies are invalid.
        return []
