"""A worker's answers to lookups: those of one review, and the watched ones that reviews share."""

import msgspec
import orjson

from ostiary.model.lookups import FactNeeded, LookupFailed, NoSource, Question
from ostiary.model.values import Json
from ostiary_proto import worker_pb2 as wire

_MAX_BYTES = 8 * 1024 * 1024
_ENTRY_BYTES = 512  # what an entry costs beside its question and its value


class WatchedFacts:
    """Answers that hold until the front tells of a change."""

    def __init__(self) -> None:
        self.answers: dict[Question, Json] = {}
        self._epoch = 0
        self._bytes = 0

    def advance(self, epoch: int) -> None:
        if epoch > self._epoch:
            self.answers, self._epoch, self._bytes = {}, epoch, 0

    def keep(self, question: Question, value: Json, size: int, epoch: int) -> None:
        if epoch == self._epoch:
            if self._bytes > _MAX_BYTES:
                self.answers, self._bytes = {}, 0
            self.answers[question] = value
            self._bytes += size + _ENTRY_BYTES


class ReviewFacts(dict[Question, Json]):
    """One review's answers. Each stays as it was first given, so that a rule run again agrees with itself."""

    __slots__ = ("watched",)

    watched: WatchedFacts

    def answer(self, question: Question) -> Json:
        if question in self:
            found = self[question]
        elif question in self.watched.answers:
            found = self[question] = self.watched.answers[question]
        else:
            raise FactNeeded(question)
        if isinstance(found, LookupFailed):
            raise found.detached()
        return found

    def learn(self, answer: wire.Answer) -> None:
        question = msgspec.json.decode(answer.question, type=Question)
        encoded = answer.value
        failure = NoSource if answer.no_source else LookupFailed
        value = self[question] = orjson.loads(encoded) if encoded else failure(answer.failure)
        if answer.facts_epoch:
            # A question can be large too: one about a signed manifest holds what the requester wrote.
            self.watched.keep(question, value, len(answer.question) + len(encoded), answer.facts_epoch)
