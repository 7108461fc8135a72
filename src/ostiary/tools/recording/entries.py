"""Makes the entry that records an answered review."""

import re
from collections.abc import Iterable, Mapping

import msgspec

from ostiary.model.lookups import HttpCall, LookupFailed, NoSource, Question
from ostiary.model.patch import diff
from ostiary.model.result import Action, Result, Status
from ostiary.model.secret_values import SecretValues
from ostiary.model.url_credentials import without_url_credentials
from ostiary.model.values import Json, JsonObject
from ostiary.tools.recording.format import Lookup, RecordedFault, RecordingEntry
from ostiary.tools.recording.redaction import Redactor, with_url_sealed

_NAMES_SECRETS = re.compile(r"(?i)(?:^|/)secrets?(?:$|[/?])").search


def make_entry(
    time: float,
    path: str,
    request: JsonObject,
    allowed: bool,
    results: Iterable[Result],
    mutated: Json,
    lookups: Mapping[Question, Json],
) -> RecordingEntry:
    """`mutated` is the request's object after the response's patch."""
    redactor = Redactor()
    redacted = redactor.document(request)
    answers = [_lookup(question, answer, redactor) for question, answer in lookups.items()]
    # The redactor has now seen every secret, and can find where messages and patches quote one.
    patch = diff(redacted.get("object"), redactor.document(mutated))
    pieces = redactor.pieces(redacted)
    return RecordingEntry(
        time,
        path,
        redacted,
        allowed,
        tuple(faults_of(results, redactor)),
        tuple(
            each | {"value": _hidden(redactor.unquoted(each["value"]), pieces)} if "value" in each else each
            for each in patch
        ),
        tuple(_unquoted(lookup, redactor, pieces) for lookup in answers),
    )


def faults_of(results: Iterable[Result], redactor: Redactor) -> list[RecordedFault]:
    return [
        RecordedFault(
            result.policy.kind,
            result.policy.key,
            result.rule,
            str(result.status),
            tuple(str(action.name).lower() for action in Action if action in result.actions),
            redactor.unquoted(redactor.document(result.message)),
        )
        for result in results
        if result.status not in (Status.PASS, Status.SKIP)
    ]


def _lookup(question: Question, answer: Json, redactor: Redactor) -> Lookup:
    asked = redactor.question(question)
    if isinstance(answer, LookupFailed):
        return Lookup(
            asked, failure=redactor.document(str(answer)) or "failed", no_source=isinstance(answer, NoSource)
        )
    target = getattr(question.query, "resource", "") or getattr(question.query, "path", "")
    return Lookup(asked, redactor.document(answer, of_secret=bool(_NAMES_SECRETS(target))))


def _unquoted(lookup: Lookup, redactor: Redactor, pieces: SecretValues) -> Lookup:
    """A policy may put a secret into a call, and a service may echo it."""
    query = lookup.question.query
    texts = {
        name: pieces.hide(redactor.unquoted(getattr(query, name)))
        for name in ("url", "path", "body")
        if hasattr(query, name)
    }
    if not texts:
        return lookup
    question = Question(msgspec.structs.replace(query, **texts), lookup.question.tenant)
    may_quote = isinstance(query, HttpCall) or question != lookup.question
    answer = _hidden(redactor.unquoted(lookup.answer), pieces) if may_quote else lookup.answer
    failure = without_url_credentials(pieces.hide(redactor.unquoted(lookup.failure)))
    return Lookup(with_url_sealed(question), answer, failure, lookup.no_source)


def _hidden(value: Json, pieces: SecretValues) -> Json:
    if isinstance(value, dict):
        return {key: _hidden(item, pieces) for key, item in value.items()}
    if isinstance(value, list):
        return [_hidden(item, pieces) for item in value]
    return pieces.hide(value) if isinstance(value, str) else value
