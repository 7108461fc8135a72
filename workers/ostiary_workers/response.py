"""Tells the front how a review ended: its AdmissionResponse, and what observers want besides."""

from base64 import b64encode

import msgspec
import orjson
from msgspec.structs import replace

from ostiary.engine.admission import Decision
from ostiary.engine.results import is_notable
from ostiary.model.nesting import MAX_LEVELS, dump_json
from ostiary.model.patch import diff
from ostiary.model.request import Request
from ostiary.model.values import JsonObject
from ostiary_proto import worker_pb2 as wire
from ostiary_workers.review_run import ReviewRun

_NO_OBJECTION = b'"allowed":true}'


def outcome_of(run: ReviewRun) -> wire.Outcome | None:
    """None for most reviews: they are simply allowed, and there is no more to tell."""
    admission, is_slow = run.admission, run.seconds >= run.generation.slow_seconds
    results = admission.results
    notable = results and list(filter(is_notable, results))
    is_delayed = is_slow or run.waits or run.stopped
    if not (notable or is_delayed) and admission.object is admission.request.object:
        return None
    outcome = wire.Outcome(id=run.id, seconds=run.seconds)
    if run.is_audit:
        outcome.response = _NO_OBJECTION
    else:
        _respond(admission.decision(), admission.request, outcome)
    if (role := run.view.role).share is not None:
        notable = [each for each in notable if role.reports(each.policy, each.rule)]
    if run.want_results and notable:
        outcome.results = msgspec.json.encode(
            [replace(each, plans=()) if each.plans else each for each in notable]
        )
    if is_delayed:
        outcome.seconds_by_policy.update(run.seconds_by_policy(running_too=is_slow))
    return outcome


def _respond(decision: Decision, request: Request, outcome: wire.Outcome) -> None:
    fields: JsonObject = {"allowed": decision.allowed}
    if not decision.allowed:
        outcome.denied = True
        status = {"message": decision.message, "reason": decision.reason, "code": decision.code}
        fields["status"] = {"status": "Failure"} | {key: value for key, value in status.items() if value}
    elif decision.object is not request.object and (patch := diff(request.object, decision.object)):
        outcome.patched = True
        fields |= {"patchType": "JSONPatch", "patch": b64encode(dump_json(patch)).decode()}
    if decision.warnings:
        fields["warnings"] = decision.warnings
    if decision.audit_annotations:
        fields["auditAnnotations"] = decision.audit_annotations
    outcome.response = orjson.dumps(fields)[1:]


def unreadable(identity: int, error: orjson.JSONDecodeError) -> wire.Outcome:
    """Too deep an object is denied whatever the failurePolicy, or nesting would be a way past a policy."""
    if "depth" not in error.msg and "recursion" not in error.msg:
        return wire.Outcome(id=identity, malformed=f"{error.msg} (character {error.pos})")
    message = f"Ostiary cannot review an object that is nested over {MAX_LEVELS:,} levels deep; flatten it"
    status = {"status": "Failure", "message": message, "reason": "BadRequest", "code": 400}
    response = orjson.dumps({"allowed": False, "status": status})[1:]
    return wire.Outcome(id=identity, denied=True, response=response)
