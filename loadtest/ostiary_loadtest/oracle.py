"""Works out, with the engine in this process, the answer that each review of a load test should get."""

import time
from collections.abc import Iterable, Sequence

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.engine.admission import MUTATING, VALIDATING, admit
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.summary import Phase, phases_of
from ostiary.model.lookups import NoSource, Question
from ostiary.model.request import Request
from ostiary.model.values import Json, JsonObject
from ostiary_loadtest.answers import case_of, digest_of
from ostiary_loadtest.job import Case

_A_DAY_AND_A_BIT = 90_061


class _NotingFacts:
    """Notes when a verdict hangs on something that only the webhook can reach."""

    def __init__(self, facts: FileFacts) -> None:
        self._facts = facts
        self.unknown = False

    def answer(self, question: Question) -> Json:
        try:
            return self._facts.answer(question)
        except NoSource:
            self.unknown = True
            raise


class Oracle:
    def __init__(self, documents: Iterable[Document]) -> None:
        compiled = compile_documents(documents)
        self.warnings = compiled.warnings
        self.policies = len(compiled.policies)
        self._snapshot = Snapshot(compiled.policies, compiled.exceptions).for_admission().fast(groups=())
        self._facts = FileFacts(document.body for document in compiled.objects)

    @property
    def mutates(self) -> bool:
        return any(Phase.MUTATE in phases_of(active.rule.effect) for active in self._snapshot.rules)

    def cases(self, requests: Iterable[JsonObject], paths: dict[str, str]) -> list[Case]:
        """`paths` has each webhook's. With both, as from an API server, what was mutated is then validated."""
        cases = []
        for raw in requests:
            request, allowed = Request(raw), None
            if "mutate" in paths:
                allowed, mutated, digest = self._expect(request, MUTATING)
                cases.append(case_of(raw, paths["mutate"], allowed, digest))
                request = request.with_object(mutated)
            if "validate" in paths and allowed is not False:
                cases.append(case_of(request.raw, paths["validate"], self._expect(request, VALIDATING)[0]))
        return cases

    def _expect(self, request: Request, half: Sequence[Phase]) -> tuple[bool | None, Json, bytes]:
        """Evaluate at two times with two seeds, and expect only what both agree on."""
        facts, now = _NotingFacts(self._facts), time.time()
        verdicts, objects = set(), []
        for moment in (now, now + _A_DAY_AND_A_BIT):
            decision = admit(self._snapshot, request, facts, half, now=moment)
            verdicts.add(decision.allowed)
            objects.append(decision.object)
        if facts.unknown or len(verdicts) > 1:
            return None, objects[0], b""
        digests = {digest_of(each) for each in objects} if half is MUTATING else set()
        return verdicts.pop(), objects[0], digests.pop() if len(digests) == 1 else b""


def unchecked_cases(requests: Sequence[JsonObject], paths: dict[str, str]) -> list[Case]:
    """Cases for a webhook whose policies are not known: any valid answer will do."""
    return [case_of(request, path) for request in requests for path in paths.values()]
