"""With the whole catalogue in force, the fast path says what the plain one says, though it pauses at every step."""

from contextlib import suppress

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.files import read_documents
from ostiary.engine.admission import MUTATING, VALIDATING, Admission
from ostiary.engine.evaluation import Paused
from ostiary.engine.results import is_notable
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context
from ostiary.model.errors import InputError
from ostiary.model.request import Request
from ostiary_loadtest.traffic.mix import cluster_samples
from tests.support.needs import shared


def catalogue():
    policies = {}
    for file in sorted(shared("corpus/policies").rglob("*.yaml")):
        if file.stem == file.parent.name:
            with suppress(InputError):  # A few are invalid.
                policies |= {each.ref: each for each in compile_documents(read_documents([file])).policies}
    return policies.values()


def outcome(snapshot, sample, half, pause_at):
    context = Context(Request(sample.review["request"]), FileFacts([]), now=1000, seed=b"seed")
    admission = Admission(snapshot, context, half)
    while True:
        with suppress(Paused):
            assert not admission.advance(pause_at)
            return admission.object, list(filter(is_notable, admission.results)), sorted(admission.statuses())


def test_results_and_statuses_are_the_same():
    plain = Snapshot(catalogue()).for_admission()
    fast, results = plain.fast(), 0
    for sample in cluster_samples(40, violating=0.5):
        for half in (MUTATING, VALIDATING):
            in_full = outcome(plain, sample, half, float("inf"))
            assert outcome(fast, sample, half, 0) == in_full
            results += len(in_full[1])
    assert results > 1000
