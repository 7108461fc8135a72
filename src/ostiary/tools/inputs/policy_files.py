"""Reads policies from folders as teams keep them: among tests, stubs, charts and kustomizations."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from ostiary.dialects.compiler import CompiledDocuments, compile_documents
from ostiary.dialects.stubs import is_stub, matches_nothing, may_name_a_policy
from ostiary.dialects.units import (
    Unit,
    is_policy,
    sort_documents,
)
from ostiary.documents.document import Document
from ostiary.documents.files import find_files, read_documents, read_text
from ostiary.ir.policy import Policy
from ostiary.model.errors import InputError, Origin
from ostiary.model.result import PolicyRef
from ostiary.model.values import dig
from ostiary.tools.inputs.resources import Warn

OnFault: TypeAlias = Callable[[InputError], None]

_NAMED_AT_MOST = 3


class PolicyDocuments(Struct, frozen=True):
    documents: list[Document]  # policies, and whatever lies beside them
    passed_over: int  # stubs and patches, which have a policy's kind


def read_policy_files(
    paths: Sequence[str | Path], warn: Warn, on_fault: OnFault, *, strict: bool = False
) -> PolicyDocuments:
    """Whatever may be a policy and cannot be read goes to `on_fault`. What is passed over gets a note.

    With `strict`, any other file that cannot be read goes there too.
    """
    named = {os.path.realpath(path) for path in paths}
    documents: list[Document] = []
    for file in find_files(paths):
        faults: list[InputError] = []
        documents += read_documents([file], on_fault=faults.append)
        if faults and not (strict or os.path.realpath(file) in named or _may_hold_a_policy(file)):
            warn(f"{faults[0]} (passed over, since the file names no policy)")
        else:
            for fault in faults:
                on_fault(fault)
    patches = {os.path.realpath(path) for document in documents for path in _patch_files(document)}
    kept, passed_over = [], 0
    for document in documents:
        if is_stub(document):
            passed_over += 1
            warn(f"{document.origin()}: has no spec, like a test's stub, so it is no policy (passed over)")
        elif patches and is_policy(document) and os.path.realpath(document.file) in patches:
            passed_over += 1
            warn(
                f"{document.origin()}: is a kustomization's patch (passed over); `kubectl kustomize` applies it"
            )
        elif fault_in_type := _fault_in_type(document):
            on_fault(fault_in_type)
        else:
            kept.append(document)
    if strangers := [document.file for document in kept if not document.kind]:
        warn(f"passed over what is no Kubernetes object in {_some_of(strangers)}")
    return PolicyDocuments(kept, passed_over)


def load_whole_set(
    paths: Sequence[str | Path], warn: Warn, more: Sequence[Document] = ()
) -> CompiledDocuments:
    """Raise the first fault: without one of its policies, a set would seem to allow what that one denies."""

    def stop(error: InputError) -> None:
        raise error

    documents = [*read_policy_files(paths, warn, stop).documents, *more]
    return load_policies(documents, warn, stop)


def load_policies(documents: Iterable[Document], warn: Warn, on_fault: OnFault) -> CompiledDocuments:
    """Pass over a policy whose fault is that it names nothing to match, and hand on any other fault."""

    def sort_out(unit: Unit, error: InputError) -> None:
        if matches_nothing(unit, error):
            field = error.origin.path.rpartition(".")[2]
            warn(f"{unit.document.origin()}: has no {field}, so it matches nothing (passed over)")
        else:
            on_fault(error)

    loaded = compile_documents(documents, sort_out)
    for warning in (*loaded.warnings, *_namesakes(loaded.policies)):
        warn(warning)
    return loaded


def _namesakes(policies: Iterable[Policy]) -> Iterator[str]:
    firsts: dict[PolicyRef, Policy] = {}
    for policy in policies:
        if (first := firsts.setdefault(policy.ref, policy)) is not policy:
            place = Origin(first.origin.file, first.origin.line)
            yield f"{policy.origin}: is also defined at {place}; both run here, but a cluster holds only one"


def _may_hold_a_policy(file: Path) -> bool:
    try:
        return may_name_a_policy(read_text(file))
    except InputError:
        return True


def _fault_in_type(document: Document) -> InputError | None:
    try:
        sort_documents([document])
    except InputError as error:
        return error
    return None


def _patch_files(document: Document) -> Iterator[Path]:
    file = Path(document.file)
    if file.stem.lower() != "kustomization":
        return
    for key in ("patches", "patchesStrategicMerge"):
        entries = dig(document.body, key)
        for entry in entries if isinstance(entries, list) else ():
            name = dig(entry, "path") or entry
            if isinstance(name, str) and name.isprintable():
                yield file.parent / name


def _some_of(files: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(files))
    more = len(distinct) - _NAMED_AT_MOST
    return ", ".join(distinct[:_NAMED_AT_MOST]) + (f" and {more} more" if more > 0 else "")
