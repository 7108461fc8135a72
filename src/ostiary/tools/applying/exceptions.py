"""Prints a PolicyException for each workload and each policy that it fails."""

from collections.abc import Iterator, Sequence

from ostiary.documents.document import Document
from ostiary.facts.files import FileFacts
from ostiary.ir.summary import Phase
from ostiary.model.result import Status
from ostiary.model.values import Json, dig
from ostiary.tools.applying.outputs import document_text, print_documents
from ostiary.tools.applying.verdicts import CountedVerdict
from ostiary.tools.excepting.drafts import ExceptionDrafts
from ostiary.tools.inputs.resources import subjects_of
from ostiary.tools.offline.admitter import Judgement
from ostiary.tools.offline.answers import PolicyAnswer
from ostiary.tools.offline.loading import Inputs
from ostiary.tools.planning.children import child_of
from ostiary.tools.terminal import warn


class DraftedExceptions:
    def __init__(
        self, inputs: Inputs, namespaces: Sequence[str], output_format: str, ttl_seconds: float
    ) -> None:
        cluster = None if inputs.world.complete else inputs.world.outside
        self._drafts, self._format = ExceptionDrafts(namespaces, ttl_seconds, cluster), output_format
        self._admitter, self._catalog = inputs.admitter(), inputs.world.catalog()
        self._facts = cluster or FileFacts(inputs.world.supplied, complete=True)

    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        subject, failed = judgement.subject, set()
        for verdict in verdicts:
            if verdict.status is not Status.FAIL or verdict.answer.phase is not Phase.VALIDATE:
                continue
            if subject.is_payload or dig(subject.request, "subResource"):
                warn(f"no exception can single out {subject.path} for {verdict.result.policy}")
            else:
                self._drafts.add(subject.body, verdict.answer.policy, [verdict.result.rule])
                failed.add(verdict.result.policy)
        # A rule for Pods alone would deny those of the workload that the exception admits.
        for answer in self._answers_on_children(judgement.object) if failed else ():
            if answer.phase is Phase.VALIDATE and answer.policy.ref in failed:
                rules = [result.rule for result in answer.results if result.status is Status.FAIL]
                self._drafts.add(subject.body, answer.policy, rules)

    def _answers_on_children(self, parent: Json) -> Iterator[PolicyAnswer]:
        while child := child_of(parent, self._facts):
            (subject,) = subjects_of([Document(child)], self._catalog)
            judgement = self._admitter.judge(subject)
            yield from judgement.answers
            parent = judgement.object

    def finish(self) -> None:
        print_documents(
            (document_text(each, self._format) for each in self._drafts.documents(warn)), self._format
        )
