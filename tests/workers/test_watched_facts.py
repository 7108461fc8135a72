"""The answers that a worker keeps between reviews."""

import msgspec

from ostiary.model.lookups import ImageCheck, Question
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.facts import ReviewFacts, WatchedFacts


def test_large_questions_count_toward_what_a_worker_keeps():
    facts = ReviewFacts()
    facts.watched = WatchedFacts()
    facts.watched.advance(1)
    for at in range(100):
        question = Question(ImageCheck("", str(at).ljust(200_000), watched=True))
        facts.learn(wire.Answer(question=msgspec.json.encode(question), value=b"{}", facts_epoch=1))
    assert question in facts.watched.answers
    assert sum(len(each.query.demand) for each in facts.watched.answers) < 9 * 2**20
