"""Answers a plan's lookups from files laid over a cluster."""

from contextlib import suppress

from ostiary.kube.stored import address_of
from ostiary.model.lookups import Facts, GetObject, ListObjects, NoSource, Question
from ostiary.model.values import Json
from ostiary.tools.inputs.resources import namespace_named

_NAMED_AT_MOST = 5


class OverlaidFacts:
    """An object in the files replaces the cluster's, as it will once they are applied."""

    def __init__(self, files: Facts, cluster: Facts | None, registries: Facts | None = None) -> None:
        self.assumed_namespaces: set[str] = set()  # some of those that were asked for, and are nowhere
        self._files, self._cluster, self._registries = files, cluster, registries

    def answer(self, question: Question) -> Json:
        query = question.query
        found = self._overlaid(question, self._cluster) if self._cluster else self._offline(question)
        if (
            found is None
            and isinstance(query, GetObject)
            and query.watched
            and query.resource == "namespaces"
        ):
            if len(self.assumed_namespaces) < _NAMED_AT_MOST:
                self.assumed_namespaces.add(query.name)
            return namespace_named(query.name)
        return found

    def _offline(self, question: Question) -> Json:
        try:
            return self._files.answer(question)
        except NoSource:
            if self._registries is None:
                raise
            return self._registries.answer(question)

    def _overlaid(self, question: Question, cluster: Facts) -> Json:
        written = None
        if isinstance(question.query, GetObject | ListObjects):
            with suppress(NoSource):
                written = self._files.answer(question)
        if not written:
            return cluster.answer(question)
        if isinstance(question.query, GetObject):
            return written
        return list({address_of(each): each for each in (*cluster.answer(question), *written)}.values())
