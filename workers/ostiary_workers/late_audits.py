"""A worker's side of the audits that run after the answer.

The front sends such a review twice: for the rules that can change the response, and later for the others.
"""

from ostiary.engine.snapshot import Snapshot
from ostiary.ir.summary import is_only_audited
from ostiary_proto import worker_pb2 as wire


def part_of(snapshot: Snapshot, part: wire.Part.ValueType) -> Snapshot:
    """The rules that one trip runs."""
    if part == wire.WHOLE:
        return snapshot
    return snapshot.where(lambda policy, rule: is_only_audited(policy, rule) == (part == wire.AUDITS))
