"""Judges one subject at a time, and hands each to the outputs of `apply`."""

import os
from collections import Counter
from collections.abc import Sequence

from ostiary.documents.files import read_documents
from ostiary.model.errors import MissingInput
from ostiary.model.result import Status
from ostiary.tools.applying.outputs import Output
from ostiary.tools.applying.verdicts import verdicts_of
from ostiary.tools.offline.loading import Inputs
from ostiary.tools.terminal import warn


def apply(inputs: Inputs, outputs: Sequence[Output], audit_warn: bool) -> Counter[Status]:
    """Give the outputs in their order, and count the results."""
    statuses: Counter[Status] = Counter()
    for judgement in map(inputs.admitter().judge, inputs.subjects):
        verdicts = verdicts_of(judgement.answers, audit_warn)
        statuses.update([verdict.status for verdict in verdicts])
        for output in outputs:
            output.add(judgement, verdicts)
    if inputs.subjects and inputs.loaded.policies and not statuses:
        warn("no rule applies to any of these resources; `ostiary explain` says why")
    for output in outputs:
        output.finish()
    return statuses


def account_for_no_objects(paths: Sequence[str]) -> None:
    """A chart may render nothing. Files that hold only other things are a mistake."""
    problem = f"there is no object in {', '.join(paths)}"
    if read_documents(filter(os.path.isdir, paths), locate=False, on_duplicate=lambda _: None):
        raise MissingInput(problem)
    warn(f"{problem}, so nothing was judged")
