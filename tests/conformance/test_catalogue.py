"""Every policy of Kyverno's catalogue loads."""

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from tests.support.needs import shared

# Its context is Go code, and its JMESPath has a `? :` operator: Kyverno cannot load it either.
NOT_A_POLICY = "schedule-based-quotas"


def catalogue_files():
    return sorted(file for file in shared("corpus/policies").rglob("*.yaml") if file.stem == file.parent.name)


def test_the_catalogue_loads():
    assert len(catalogue_files()) == 520
    faults = {}
    for file in catalogue_files():
        try:
            assert compile_documents(read_documents([file])).policies, file
        except InputError as error:
            faults[file.stem] = str(error)
    assert list(faults) == [NOT_A_POLICY], "\n".join(faults.values())
