"""Keeps Secrets and the credentials in URLs out of what a rule says.

Every result passes here as it is made, so denials, Events, reports, sinks and commands need do nothing.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from ostiary.ir.policy import Policy
from ostiary.lang.scope import Context
from ostiary.model.lookups import ApiCall, GetObject, GlobalEntry, HttpCall, ListObjects, Query, Question
from ostiary.model.request import Request
from ostiary.model.result import Result, Status
from ostiary.model.secret_values import SecretValues, text_of, values_of, with_decoded
from ostiary.model.url_credentials import names_a_credential, shown_url, without_url_credentials
from ostiary.model.values import Json, dig

_SECRETS_PATH = re.compile(r"/*api/v1/(?:namespaces/[^/]+/)?secrets(?:$|[/?])").match


class Redaction:
    """For what one policy says about a request. `answers` are the lookups so far, and `others` more objects.

    Lookups count for their own tenant alone, so that no tenant can test guesses at what another has read.
    """

    def __init__(
        self, policy: Policy, request: Request, answers: Mapping[Question, Json], others: Iterable[Json] = ()
    ) -> None:
        own = {each.query: answer for each, answer in answers.items() if each.tenant == policy.ref.namespace}
        calls = [query for query in own if isinstance(query, HttpCall)]
        self._urls = sorted((call.url for call in calls), key=len, reverse=True)
        secrets = [each for each in others if _is_secret(each)]
        secrets += [each for query, answer in own.items() for each in _secrets_in(query, answer)]
        sent: Json = request.raw
        if (request.route.group, request.route.kind) == ("", "Secret"):
            secrets += [request.object, request.old_object]
            sent = [request.raw.get("userInfo"), _outline(request.object), _outline(request.old_object)]
        headers = (pair for call in calls for pair in call.headers)
        self._tokens = [text.rpartition(" ")[2] for name, text in headers if names_a_credential(name)]
        self._public, self._sent = f"{policy.text}\n{request.namespace}\n{request.name}", sent
        self._secrets = secrets
        self._projections = [
            answer for query, answer in own.items() if isinstance(query, GlobalEntry) and query.projection
        ]

    @cached_property
    def _values(self) -> list[str]:
        """Decoded only when needed: most messages are the policy's own words."""
        return [*self._tokens, *(value for secret in self._secrets for value in values_of(secret))]

    @cached_property
    def _in_messages(self) -> SecretValues:
        return SecretValues(self._values, self._public, self._sent)

    @cached_property
    def _in_errors(self) -> SecretValues:
        """Nothing tells whether a projection was made from Secrets, so no error quotes one."""
        if not self._projections:
            return self._in_messages
        projected = with_decoded(text_of(self._projections).splitlines())
        return SecretValues([*self._values, *projected], self._public, self._sent)

    def message(self, text: str) -> str:
        """For a text that the policy's author wrote, which may hold a link."""
        return self._cleaned(text, error=False)

    def error(self, text: str) -> str:
        """For a text that quotes values, as an error or an explanation does."""
        return self._cleaned(text, error=True)

    def result(self, result: Result) -> Result:
        return replace(
            result,
            message=self._cleaned(result.message, error=result.status is Status.ERROR),
            path=self.message(result.path),
            properties={key: self.message(text) for key, text in result.properties.items()},
            audit_annotations={key: self.message(text) for key, text in result.audit_annotations.items()},
            fields=tuple(
                each if not each.value or self.error(each.value) == each.value else replace(each, value="")
                for each in result.fields
                if self.message(text := f"{each.item} {each.path}") == text
            ),
        )

    def _cleaned(self, text: str, *, error: bool) -> str:
        for url in self._urls:
            if url in text:
                text = text.replace(url, shown_url(url))
        if text not in self._public and (self._values or (error and self._projections)):
            text = (self._in_errors if error else self._in_messages).hide(text, quoting=error)
        return without_url_credentials(text, any_query=error)


def may_leak(result: Result, context: Context) -> bool:
    """A quick test that spares nearly every result the rest."""
    if result.properties or result.audit_annotations:
        return True
    is_exposed = "://" in result.message or "://" in result.path or has_secrets_in_sight(context)
    return is_exposed and result.status is not Status.PASS


def has_secrets_in_sight(context: Context) -> bool:
    """Tell whether the request, or any lookup so far, holds something that a Redaction would hide."""
    answers = context.answers
    if context.request.route.kind == "Secret":
        return True
    if not answers:
        return False
    looked_at, found = context.memo.get(has_secrets_in_sight, (0, False))
    if not found and looked_at < len(answers):
        found = any(
            isinstance(question.query, HttpCall | GlobalEntry) or list(_secrets_in(question.query, answer))
            for question, answer in islice(answers.items(), looked_at, None)
        )
        context.memo[has_secrets_in_sight] = len(answers), found
    return bool(found)


def _is_secret(value: Json) -> bool:
    return dig(value, "kind") in ("Secret", "SecretList")


def _secrets_in(query: Query, answer: Json) -> Iterator[Json]:
    listed = answer if isinstance(answer, list) else dig(answer, "items")
    items = listed if isinstance(listed, list) else [answer]
    if isinstance(query, GetObject | ListObjects):
        named = query.api_version == "v1" and query.resource in ("secrets", "Secret")
    else:
        named = isinstance(query, ApiCall) and bool(_SECRETS_PATH(query.path))
    if named or _is_secret(answer) or (items and _is_secret(items[0])):
        yield from items


def _outline(secret: Json) -> Json:
    """The parts of a Secret that are not secret."""
    keyed = dig(secret, "data"), dig(secret, "stringData"), dig(secret, "metadata", "annotations")
    keys = [list(each) for each in keyed if isinstance(each, dict)]
    return [keys, dig(secret, "type"), dig(secret, "metadata", "labels")]
