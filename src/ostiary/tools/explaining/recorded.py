"""Judges a recorded review again: at its own time, with its own lookups, and only for its own webhook."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.engine.admission import MUTATING, VALIDATING
from ostiary.tools.inputs.resources import reviewed
from ostiary.tools.offline.admitter import Judgement
from ostiary.tools.offline.loading import Inputs
from ostiary.tools.recording.format import RecordingEntry
from ostiary.tools.replaying.recorded_facts import RecordedFacts
from ostiary.tools.terminal import one_line


def judge_again(entry: RecordingEntry, recording: str, inputs: Inputs) -> Judgement:
    world = replace(inputs.world, recorded=partial(RecordedFacts, entry), complete=False, now=entry.time)
    subject = reviewed(Field.root(Document(entry.request, recording)))
    half = MUTATING if entry.path.startswith("/mutate") else VALIDATING
    return replace(inputs, world=world).admitter().judge(subject, half)


def what_was_recorded(entry: RecordingEntry) -> Iterator[str]:
    when = datetime.fromtimestamp(entry.time, UTC).isoformat(timespec="seconds")
    yield f"Recorded at {when} on {entry.path}: {'allowed' if entry.allowed else 'denied'}."
    for each in entry.faults:
        yield one_line(f"- {each.kind} {each.policy} {each.rule}: {each.status}: {each.message}")
    yield "Secrets were redacted, so a rule that reads them may answer otherwise now.\n"
