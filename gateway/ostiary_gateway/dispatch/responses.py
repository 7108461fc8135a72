"""Ends reviews: sends the answer, counts it, and tells the log and the observers."""

from bisect import bisect_left
from collections.abc import Callable
from time import monotonic

import msgspec
from msgspec.structs import replace

from ostiary.model.lookups import Question
from ostiary.model.result import PolicyRef
from ostiary.model.values import Json, JsonObject
from ostiary.process import logs
from ostiary_gateway.dispatch.review import Review
from ostiary_gateway.envelope import ALLOWED, enclose
from ostiary_gateway.http.replies import json_reply
from ostiary_gateway.interface import Finished, Observer
from ostiary_gateway.settings import Settings
from ostiary_gateway.telemetry.counts import Counts, Outcome
from ostiary_proto import worker_pb2 as wire
from ostiary_proto.series import BUCKETS

_STATUSES = {
    Outcome.SHED: (429, "TooManyRequests"),
    Outcome.TIMEOUT: (504, "Timeout"),
    Outcome.FAILED: (500, "InternalError"),
}
_NAMED = 3
_RETRY_AFTER_SECONDS = 1


class Closer:
    """`denying` gives the policies that deny a review which has no verdict."""

    def __init__(
        self, settings: Settings, counts: Counts, denying: Callable[[Review], tuple[PolicyRef, ...]]
    ) -> None:
        self._denying = denying
        self.observers: list[Observer] = []
        self._shadow = settings.shadow
        self._slow_seconds = settings.objective.latency_seconds
        self._counts = counts
        self._slow_lines = logs.Throttle()
        self._fault_lines = logs.Throttle()
        self._stranger_lines = logs.Throttle(1)

    def close(self, review: Review, outcome: Outcome, fields: bytes, results: bytes = b"") -> None:
        """Send a verdict."""
        if review.part == wire.AUDITS:
            self._end_audits(review, "done", results)
            return
        response = enclose(review.envelope, fields)
        review.reply.set_result(json_reply(enclose(review.envelope, ALLOWED) if self._shadow else response))
        seconds = monotonic() - review.arrived
        histogram = review.lane.histograms[outcome]
        histogram[bisect_left(BUCKETS, seconds)] += 1
        histogram[-1] += seconds
        if seconds > self._slow_seconds:
            self._counts["slow",] += 1
            if self._slow_lines.allows():
                logs.warning("slow review", **_about(review), **_where_time_went(review, seconds))
        if self.observers and self._is_proven(review):
            finished = _finished(review, outcome is not Outcome.DENIED, response, review.sent > 0, results)
            if review.part == wire.VERDICT:
                review.untold = finished
            else:
                self.notify(finished)

    def give_up(self, review: Review, outcome: Outcome, cause: str, culprit: str = "") -> None:
        """Answer a review that has no verdict, by the failurePolicy of the policies that it concerns."""
        lane, name = review.lane, outcome.name.lower()
        strict = self._denying(review)
        policies = strict or lane.policies
        listing = ", ".join(map(str, policies[:_NAMED]))
        more = f" and {len(policies) - _NAMED} more" if len(policies) > _NAMED else ""
        cause += f" while evaluating {culprit}" if culprit else ""
        if review.part == wire.AUDITS:
            if self._fault_lines.allows():
                logs.warning("audits not evaluated", **_about(review), outcome=name, cause=cause)
            self._end_audits(review, name, b"")
            return
        fields: JsonObject = {"allowed": not strict}
        if strict:
            code, reason = _STATUSES[outcome]
            message = f"Ostiary {cause}; denied by the failurePolicy of {listing}{more}"
            fields["status"] = {"status": "Failure", "message": message, "reason": reason, "code": code}
            if outcome is Outcome.SHED:  # The API server makes it a Retry-After header, which clients obey.
                fields["status"]["details"] = {"retryAfterSeconds": _RETRY_AFTER_SECONDS}
        else:
            fields["warnings"] = [f"Ostiary {cause}; allowed without {listing}{more}"]
        response = enclose(review.envelope, msgspec.json.encode(fields)[1:])
        sent = enclose(review.envelope, ALLOWED) if self._shadow else response
        review.reply.set_result(json_reply(sent, b"Ostiary-Unevaluated: %b\r\n" % name.encode()))
        seconds = monotonic() - review.arrived
        lane.histograms[outcome][bisect_left(BUCKETS, seconds)] += 1
        lane.histograms[outcome][-1] += seconds
        if self._fault_lines.allows():
            logs.warning(
                "review not evaluated", **_about(review), outcome=name, cause=cause, allowed=not strict
            )
        if self.observers and self._is_proven(review):
            self.notify(_finished(review, not strict, response, False, b""))

    def notify(self, finished: Finished) -> None:
        for observer in self.observers:
            try:
                observer(finished)
            except Exception:
                if self._fault_lines.allows():
                    logs.error("observer failed")

    def _is_proven(self, review: Review) -> bool:
        if not review.target.proven and self._stranger_lines.allows():
            logs.warning("review not from the API server; it gets a verdict and no more", **_about(review))
        return review.target.proven

    def _end_audits(self, review: Review, outcome: str, results: bytes) -> None:
        """Observers hear of a review once, with the results of both its parts."""
        review.reply.set_result(b"")
        self._counts["late_audits", outcome] += 1
        if untold := review.untold:
            first = untold.encoded_results
            both = first[:-1] + b"," + results[1:] if first and results else first or results
            told = replace(untold, encoded_results=both, lookups=_answers(review), bypassed=outcome != "done")
            self.notify(replace(told, late_seconds=monotonic() - review.arrived))


def _finished(review: Review, allowed: bool, response: bytes, evaluated: bool, results: bytes) -> Finished:
    return Finished(
        path=review.target.path,
        header=review.envelope.request,
        body=review.body,
        allowed=allowed,
        response=response,
        evaluated=evaluated,
        bypassed=review.filtered or (not evaluated and bool(review.lane.policies)),
        seconds=monotonic() - review.arrived,
        queued_seconds=max(review.sent - review.arrived, 0.0),
        evaluation_seconds=review.seconds,
        trace_parent=review.trace_parent,
        encoded_results=results,
        lookups=_answers(review),
    )


def _answers(review: Review) -> dict[Question, Json]:
    return {question: fetch.result()[0] for question, fetch in (review.lookups or {}).items() if fetch.done()}


def _about(review: Review) -> dict[str, object]:
    header = review.envelope.request
    return {
        "uid": header.uid,
        "path": review.target.path,
        "operation": header.operation,
        "kind": header.kind.kind,
        "namespace": header.namespace or "",
        "name": header.name or "",
    }


def _where_time_went(review: Review, seconds: float) -> dict[str, object]:
    queued = review.sent - review.arrived if review.sent else 0.0
    slowest = sorted((review.seconds_by_policy or {}).items(), key=lambda item: -item[1])[:_NAMED]
    return {
        "seconds": round(seconds, 6),
        "queued_seconds": round(queued, 6),
        "evaluation_seconds": round(review.seconds, 6),
        "lookup_seconds": round(review.lookup_seconds, 6),
        "lookups": len(review.lookups or ()),
        "policies": {policy: round(spent, 6) for policy, spent in slowest},
    }
