"""The catalogue's classic policies, and the objects of their own test suites."""

from ostiary.dialects.units import Unit
from ostiary.documents.files import read_documents
from tests.support.needs import shared
from tests.support.suites import loaded_suites


def catalogue_files():
    return sorted(file for file in shared("corpus/policies").rglob("*.yaml") if file.stem == file.parent.name)


def classic_units(file):
    return [Unit(document) for document in read_documents([file]) if document.group == "kyverno.io"]


def suites_of(folder):
    file = folder / ".kyverno-test" / "kyverno-test.yaml"
    return loaded_suites(file) if file.exists() else []


def cluster_of(suite):
    """The objects that a suite's lookups find."""
    world = suite.world
    sources = [each for listed in world.clone_sources.values() for each in listed]
    return [*world.values.namespaces, *world.supplied, *sources, *world.resources]
