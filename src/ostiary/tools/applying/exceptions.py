"""Prints a PolicyException for each workload and each policy that it fails."""

from collections.abc import Sequence

from ostiary.ir.summary import Phase
from ostiary.model.result import Status
from ostiary.model.values import dig
from ostiary.tools.applying.outputs import document_text, print_documents
from ostiary.tools.applying.verdicts import CountedVerdict
from ostiary.tools.excepting.drafts import ExceptionDrafts
from ostiary.tools.offline.admitter import Judgement
from ostiary.tools.offline.loading import Inputs
from ostiary.tools.terminal import warn


class DraftedExceptions:
    def __init__(
        self, inputs: Inputs, namespaces: Sequence[str], output_format: str, ttl_seconds: float
    ) -> None:
        cluster = None if inputs.world.complete else inputs.world.outside
        self._drafts, self._format = ExceptionDrafts(namespaces, ttl_seconds, cluster), output_format

    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        subject = judgement.subject
        for verdict in verdicts:
            if verdict.status is not Status.FAIL or verdict.answer.phase is not Phase.VALIDATE:
                continue
            if subject.is_payload or dig(subject.request, "subResource"):
                warn(f"no exception can single out {subject.path} for {verdict.result.policy}")
            else:
                self._drafts.add(subject.body, verdict.answer.policy, [verdict.result.rule])

    def finish(self) -> None:
        print_documents(
            (document_text(each, self._format) for each in self._drafts.documents(warn)), self._format
        )
