"""What each kind of sink is sent, and how its answer is read."""

from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import blake2b

import orjson
from yarl import URL

from ostiary.model.values import JsonObject, dig
from ostiary.reporting.sinks.config import Sink
from ostiary.reporting.store import ReportedViolation


def is_passing(status: int) -> bool:
    """Tell whether the same request may yet succeed."""
    return status in (408, 429) or status >= 500


def describe(violation: ReportedViolation) -> JsonObject:
    entry = violation.entry
    identity = orjson.dumps([violation.subject.uid, entry.author, entry.result, entry.message, violation.at])
    return entry.as_json(violation.at) | {
        "id": blake2b(identity, digest_size=16).hexdigest(),
        "timestamp": datetime.fromtimestamp(violation.at, UTC).isoformat(timespec="milliseconds"),
        "resource": violation.subject.reference(),
    }


class WebhookSink:
    """A JSON POST, which the other protocols vary."""

    batch_size = 100
    pause_seconds = 0.0  # between requests
    content_type = "application/json"
    path = ""
    discarding: tuple[int, ...] = ()  # statuses that look like success, though nothing was stored

    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        url = URL(sink.url)
        root = url.path.rstrip("/")
        self.url = url if root.endswith(self.path) else url.with_path(root + self.path).with_query(url.query)

    def encode(self, batch: Sequence[ReportedViolation]) -> bytes:
        return orjson.dumps({"format": 1, "violations": list(map(describe, batch))})

    def statuses(self, batch: Sequence[ReportedViolation], reply: bytes) -> list[int]:
        """Each violation's own status, in a reply that succeeded. Raises ValueError if it makes no sense."""
        return [200] * len(batch)


class Loki(WebhookSink):
    path = "/loki/api/v1/push"
    discarding = (260,)  # The tenant's ingestion is blocked.

    def encode(self, batch: Sequence[ReportedViolation]) -> bytes:
        streams: dict[tuple[tuple[str, str], ...], list[tuple[str, str]]] = {}
        for violation in sorted(batch, key=lambda each: each.at):
            entry = violation.entry
            # Few labels, as Loki asks: the object and the rule are in the line.
            labels = {
                "job": "ostiary",
                "namespace": violation.subject.namespace,
                "policy": entry.policy,
                "result": entry.result,
                "severity": entry.severity,
            } | self.sink.labels
            line = str(int(violation.at * 1e9)), orjson.dumps(describe(violation)).decode()
            streams.setdefault(tuple(pair for pair in labels.items() if pair[1]), []).append(line)
        return orjson.dumps(
            {"streams": [{"stream": dict(key), "values": lines} for key, lines in streams.items()]}
        )


class Elasticsearch(WebhookSink):
    content_type = "application/x-ndjson"
    path = "/_bulk"

    def encode(self, batch: Sequence[ReportedViolation]) -> bytes:
        """`create` with an ID suits data streams too, and makes a repeat harmless."""
        lines = []
        for document in map(describe, batch):
            action = {"create": {"_index": self.sink.index, "_id": document["id"]}}
            # Policies choose their property names, which must not become fields of the mapping.
            properties = [{"name": key, "value": text} for key, text in document["properties"].items()]
            lines += [action, document | {"@timestamp": document["timestamp"], "properties": properties}]
        return b"".join(orjson.dumps(line) + b"\n" for line in lines)

    def statuses(self, batch: Sequence[ReportedViolation], reply: bytes) -> list[int]:
        items = dig(orjson.loads(reply), "items")
        found = [dig(item, "create", "status") for item in items] if isinstance(items, list) else []
        if len(found) != len(batch) or not all(isinstance(status, int) for status in found):
            raise ValueError("not the reply to a bulk request")
        return [200 if status == 409 else status for status in found]  # An earlier attempt stored it.


class Slack(WebhookSink):
    """An incoming webhook takes a message a second, of 50 blocks with 3,000 characters each."""

    batch_size = 20
    pause_seconds = 1.0
    _room = 10_000  # Slack is also seen to refuse blocks that total some 13,000 characters.

    def encode(self, batch: Sequence[ReportedViolation]) -> bytes:
        title = f"{len(batch)} new policy violation{'s' if len(batch) > 1 else ''}"
        blocks: list[JsonObject] = [{"type": "header", "text": _plain(title, 150)}]
        share = self._room // len(batch)
        for violation in batch:
            entry = violation.entry
            rule = f"{entry.policy}/{entry.rule}" if entry.rule else entry.policy
            facts = _plain(" · ".join(filter(None, (entry.result, entry.severity, rule))), share // 3)
            longest = min(share - len(facts["text"]), 1400)
            blocks += [
                {"type": "section", "text": _plain(f"{violation.subject}\n{entry.message}", longest)},
                {"type": "context", "elements": [facts]},
            ]
        return orjson.dumps({"text": title, "blocks": blocks})


def _plain(text: str, longest: int) -> JsonObject:
    """Not mrkdwn, in which a message could mention a channel or hide a link."""
    shown = text if len(text) <= longest else text[: longest - 1] + "…"
    return {"type": "plain_text", "text": shown, "emoji": False}


PROTOCOLS = {"webhook": WebhookSink, "loki": Loki, "elasticsearch": Elasticsearch, "slack": Slack}
