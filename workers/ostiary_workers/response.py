"""Words a finished evaluation as an AdmissionResponse."""

from base64 import b64encode

import orjson

from ostiary.engine.evaluation import Evaluation
from ostiary.engine.verdict import Subject, decide
from ostiary.model.nesting import MAX_LEVELS, dump_json
from ostiary.model.patch import diff
from ostiary.model.request import Request
from ostiary.model.values import JsonObject
from ostiary_proto import worker_pb2 as wire


def respond(evaluation: Evaluation, request: Request, outcome: wire.Outcome) -> None:
    """Fill in the outcome. `request` is as it arrived, before any mutation."""
    verdict = decide(evaluation.results, Subject(request.route.kind, request.namespace, request.name))
    fields: JsonObject = {"allowed": verdict.allowed}
    if not verdict.allowed:
        outcome.denied = True
        status = {"message": verdict.message, "reason": verdict.reason, "code": verdict.code}
        fields["status"] = {"status": "Failure"} | {key: value for key, value in status.items() if value}
    elif evaluation.object is not request.object and (patch := diff(request.object, evaluation.object)):
        outcome.patched = True
        fields |= {"patchType": "JSONPatch", "patch": b64encode(dump_json(patch)).decode()}
    if verdict.warnings:
        fields["warnings"] = verdict.warnings
    if verdict.audit_annotations:
        fields["auditAnnotations"] = verdict.audit_annotations
    outcome.response = orjson.dumps(fields)[1:]


def unreadable(identity: int, error: orjson.JSONDecodeError) -> wire.Outcome:
    """Too deep an object is denied whatever the failurePolicy, or nesting would be a way past a policy."""
    if "depth" not in error.msg and "recursion" not in error.msg:
        return wire.Outcome(id=identity, malformed=f"{error.msg} (character {error.pos})")
    message = f"Ostiary cannot review an object that is nested over {MAX_LEVELS:,} levels deep; flatten it"
    status = {"status": "Failure", "message": message, "reason": "BadRequest", "code": 400}
    response = orjson.dumps({"allowed": False, "status": status})[1:]
    return wire.Outcome(id=identity, denied=True, response=response)
