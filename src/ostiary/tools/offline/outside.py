"""The real cluster or registry that an offline command asks, when a flag says so."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ostiary.images.settings import ImageSettings
from ostiary.model.lookups import Facts, FactSource, FactTable, LookupFailed, Question
from ostiary.model.values import Json, JsonObject

if TYPE_CHECKING:
    import asyncio


class Blocking:
    """Facts that wait for a source. The latest answers are kept."""

    def __init__(self, source: FactSource, runner: "asyncio.Runner", kept: int = 512) -> None:
        self._kept = kept
        self._source = source
        self._runner = runner
        self._known = FactTable()

    def answer(self, question: Question) -> Json:
        if question in self._known:
            self._known[question] = self._known.pop(question)  # It is now the last to be dropped.
        else:
            if len(self._known) >= self._kept:
                del self._known[next(iter(self._known))]
            try:
                self._known[question] = self._runner.run(self._source.fetch(question))
            except LookupFailed as error:
                self._known[question] = error
        return self._known.answer(question)


def registry_facts(settings: ImageSettings, cleanup: ExitStack, objects: Iterable[JsonObject] = ()) -> Facts:
    """Answers ImageData and ImageCheck from registries, and raises NoSource for anything else.

    Secrets are looked for among `objects`.
    """
    import asyncio

    from ostiary.facts.files import FileFacts
    from ostiary.facts.images import ImageFacts

    runner = cleanup.enter_context(asyncio.Runner())
    images = ImageFacts(settings, "default")
    images.read_secrets_from(FileFacts(objects))
    cleanup.callback(lambda: runner.run(images.__aexit__()))
    return Blocking(images, runner)
