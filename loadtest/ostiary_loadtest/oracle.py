"""Works out, with the engine in this process, the answer that each review of a load test should get."""

import time
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.engine.admission import MUTATING, VALIDATING, admit
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.summary import Phase, phases_of
from ostiary.model.lookups import NoSource, Question
from ostiary.model.request import Request
from ostiary.model.result import Status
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


class _Expected(Struct, frozen=True):
    object: Json
    allowed: bool | None = None
    digest: bytes = b""
    error: str = ""


class Oracle:
    def __init__(self, documents: Iterable[Document]) -> None:
        compiled = compile_documents(documents)
        self.warnings = compiled.warnings
        self.policies = len(compiled.policies)
        self.snapshot = Snapshot(compiled.policies, compiled.exceptions).for_admission().fast(groups=())
        self.facts = FileFacts(document.body for document in compiled.objects)

    @property
    def mutates(self) -> bool:
        return any(Phase.MUTATE in phases_of(active.rule.effect) for active in self.snapshot.rules)

    def cases(
        self, requests: Iterable[JsonObject], paths: dict[str, str], *, with_errors: bool = False
    ) -> list[Case]:
        """`paths` has each webhook's. With both, as from an API server, what was mutated is then validated.

        `with_errors` makes a review on which a rule errs count as an error, though its answer is the expected one.
        """
        cases = []
        for raw in requests:
            request = Request(raw)
            for name, half in (("mutate", MUTATING), ("validate", VALIDATING)):
                if name in paths:
                    expected = self._expect(request, half)
                    error = expected.error if with_errors else ""
                    cases.append(case_of(request.raw, paths[name], expected.allowed, expected.digest, error))
                    if expected.allowed is False:
                        break
                    request = request.with_object(expected.object)
        return cases

    def _expect(self, request: Request, half: Sequence[Phase]) -> _Expected:
        """Evaluate at two times with two seeds, and expect only what both agree on."""
        facts, now = _NotingFacts(self.facts), time.time()
        first, second = (
            admit(self.snapshot, request, facts, half, now=now + later) for later in (0, _A_DAY_AND_A_BIT)
        )
        if facts.unknown or first.allowed != second.allowed:
            return _Expected(first.object)
        digest = digest_of(first.object) if half is MUTATING else b""
        errors = (f"{each.policy}: {each.message}" for each in first.results if each.status is Status.ERROR)
        is_settled = digest and digest == digest_of(second.object)
        return _Expected(first.object, first.allowed, digest if is_settled else b"", next(errors, ""))


def unchecked_cases(requests: Sequence[JsonObject], paths: dict[str, str]) -> list[Case]:
    """Cases for a webhook whose policies are not known: any valid answer will do."""
    return [case_of(request, path) for request in requests for path in paths.values()]
