"""Every CEL expression in the shared policies compiles."""

import re

from ostiary.documents.files import read_documents
from ostiary.lang.cel.compiler import compile_cel
from ostiary.lang.cel.environment import GENERATOR, KYVERNO, PATCHES, Environment
from ostiary.model.errors import InputError, SourceError
from tests.support.needs import shared

NAMES = frozenset({"object", "oldObject", "request", "namespaceObject", "params", "exceptions"})
KEYS = ("expression", "messageExpression", "valueExpression")


def expressions_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key in KEYS and isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            yield from expressions_in(item)


def all_expressions():
    for path in shared().rglob("*.yaml"):
        if path.is_file() and "crds" not in path.parts and b"xpression:" in path.read_bytes():
            try:
                documents = read_documents([path], locate=False, on_duplicate=lambda _: None)
            except InputError:
                continue  # some suites hold broken files on purpose
            # Image verification has names and functions of its own, and its own suites.
            yield from expressions_in([each.body for each in documents if "ImageValidating" not in each.kind])


def test_every_expression_compiles():
    sources, faults = set(all_expressions()), []
    for source in sources:
        names = NAMES.union(re.findall(r"variables\.\w+", source))
        try:
            compile_cel(source, Environment(names, KYVERNO + PATCHES + GENERATOR))
        except SourceError as error:
            faults.append(str(error))
    assert len(sources) > 700
    assert not faults, "\n".join(faults)
