"""Answers a replayed review's lookups as they were answered then."""

from collections.abc import Callable

from ostiary.model.lookups import Facts, ListObjects, LookupFailed, NoSource, Question
from ostiary.model.values import Json
from ostiary.tools.recording.format import RecordingEntry
from ostiary.tools.recording.redaction import Redactor, with_url_sealed


class RecordedFacts:
    """A question that was not asked then goes to the objects among the policy files.

    `on_unknown` is called when those do not hold the answer either.
    """

    def __init__(
        self, entry: RecordingEntry, files: Facts, on_unknown: Callable[[], None] = lambda: None
    ) -> None:
        self._recorded = {with_url_sealed(lookup.question): lookup for lookup in entry.lookups}
        self._files = files
        self._on_unknown = on_unknown

    def answer(self, question: Question) -> Json:
        lookup = self._recorded.get(with_url_sealed(question)) or self._recorded.get(
            with_url_sealed(Redactor().question(question))
        )
        if lookup is None:
            return self._from_files(question)
        if lookup.failure:
            raise (NoSource if lookup.no_source else LookupFailed)(lookup.failure)
        return lookup.answer

    def _from_files(self, question: Question) -> Json:
        try:
            found = self._files.answer(question)
        except NoSource:
            self._on_unknown()
            raise
        # The files lack it; the cluster may not have. Every constraint asks for a Config, and few have one.
        query = question.query
        if found is None or (
            not found and isinstance(query, ListObjects) and query.optional and query.resource != "Config"
        ):
            self._on_unknown()
        return found
