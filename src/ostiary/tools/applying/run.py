"""Judges every subject, and keeps what `apply` shows of it."""

import os
from collections.abc import Sequence

from msgspec import Struct

from ostiary.documents.files import read_documents
from ostiary.model.errors import InputError
from ostiary.model.values import Json
from ostiary.tools.inputs.resources import OfflineSubject
from ostiary.tools.offline.answers import PolicyAnswer
from ostiary.tools.offline.loading import Inputs
from ostiary.tools.terminal import warn


class Applied(Struct, frozen=True):
    answers: list[PolicyAnswer]  # of the policies that applied
    objects: dict[OfflineSubject, Json]  # after all mutations


def apply(inputs: Inputs) -> Applied:
    applied = Applied([], {})
    for judgement in map(inputs.admitter().judge, inputs.subjects):
        applied.answers.extend(answer for answer in judgement.answers if answer.results)
        if not judgement.subject.is_payload:
            applied.objects[judgement.subject] = judgement.object
    if inputs.subjects and inputs.loaded.policies and not applied.answers:
        warn("no rule applies to any of these resources; `ostiary explain` says why")
    return applied


def account_for_no_objects(paths: Sequence[str]) -> None:
    """A chart may render nothing. Files that hold only other things are a mistake."""
    problem = f"there is no object in {', '.join(paths)}"
    if read_documents(filter(os.path.isdir, paths), locate=False, on_duplicate=lambda _: None):
        raise InputError(problem)
    warn(f"{problem}, so nothing was judged")
