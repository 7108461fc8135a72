"""Reads policies from folders as teams keep them: among tests, stubs, charts and kustomizations."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from ostiary.dialects.units import (
    CONSTRAINTS_GROUP,
    DIALECTS,
    Unit,
    configures_policies,
    is_policy,
    sort_documents,
)
from ostiary.documents.document import Document
from ostiary.documents.files import find_files, read_documents, read_text
from ostiary.model.errors import InputError
from ostiary.model.values import dig
from ostiary.tools.inputs.resources import Warn

OnFault: TypeAlias = Callable[[InputError], None]

_NAMED_AT_MOST = 3
_WHAT_MATCHES = ("spec.rules", "spec.matchConstraints", "spec.matchConstraints.resourceRules")
_GROUPS = "|".join(map(re.escape, DIALECTS))
_KINDS = "|".join(kind for _, kinds in DIALECTS.values() for kind in kinds)
# Text that does not parse has no tree to ask.
_SIGN_OF_A_POLICY = re.compile(rf"\bapiVersion\W+(?:{_GROUPS})/|\bkind\W+(?:{_KINDS})\b")


class PolicyFiles(Struct, frozen=True):
    documents: list[Document]  # policies, and whatever lies beside them
    passed_over: int  # stubs and patches, which have a policy's kind


def read_policy_files(
    paths: Sequence[str | Path], warn: Warn, on_fault: OnFault, *, strict: bool = False
) -> PolicyFiles:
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
    return PolicyFiles(kept, passed_over)


def is_stub(document: Document) -> bool:
    """Tests name a policy, with the status that they await. Only a constraint means something without a spec."""
    return (
        configures_policies(document)
        and document.group != CONSTRAINTS_GROUP
        and not document.body.get("spec")
        and document.body.keys() <= {"apiVersion", "kind", "metadata", "spec", "status"}
    )


def unless_matching_nothing(warn: Warn, on_fault: OnFault) -> Callable[[Unit, InputError], None]:
    """Pass over a policy whose fault is that it names nothing to match, and hand on any other fault."""

    def sort_out(unit: Unit, error: InputError) -> None:
        path = error.origin.path
        if path in _WHAT_MATCHES and dig(unit.document.body, *path.split(".")) in (None, [], {}):
            field = path.rpartition(".")[2]
            warn(f"{unit.document.origin()}: has no {field}, so it matches nothing (passed over)")
        else:
            on_fault(error)

    return sort_out


def _may_hold_a_policy(file: Path) -> bool:
    try:
        return bool(_SIGN_OF_A_POLICY.search(read_text(file)))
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
