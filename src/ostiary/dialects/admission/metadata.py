"""The outside of a policy document: its version, its name and its annotations."""

from collections.abc import Collection

from ostiary.documents.document import Document
from ostiary.documents.fields import Field

_VERSIONS = ("v1", "v1beta1", "v1alpha1")


def read_spec(document: Document, known: Collection[str]) -> Field:
    """Check all that surrounds the spec, and that the spec has only the known fields."""
    root = Field.root(document).only("apiVersion", "kind", "metadata", "spec", "status")
    root["apiVersion"].choice([f"{document.group}/{version}" for version in _VERSIONS])
    root["metadata"]["name"].required().text()
    return root["spec"].required().only(*known)


def read_annotations(document: Document) -> dict[str, str]:
    return Field.root(document)["metadata"]["annotations"].text_map()


def is_scored(annotations: dict[str, str]) -> bool:
    return annotations.get("policies.kyverno.io/scored") != "false"
