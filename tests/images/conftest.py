import asyncio
from typing import NamedTuple

import pytest

from ostiary.engine import evaluation
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.facts.images import ImageFacts
from ostiary.images.settings import ImageSettings
from ostiary.lang.scope import Context
from ostiary.model.lookups import FactTable, ImageCheck, ImageData, LookupFailed
from ostiary.model.request import request_for
from tests.support.cel_policies import compiled
from tests.support.signed_images import signed  # noqa: F401


class Admission(NamedTuple):
    object: dict
    results: list

    @property
    def status(self):
        return " ".join(str(result.status) for result in self.results)

    @property
    def message(self):
        return " ".join(result.message for result in self.results)


@pytest.fixture
def admit(signed):  # noqa: F811
    """Mutate, then validate, pausing for each lookup as a worker does."""

    def admit(bodies, subject, operation="CREATE", request=None, **settings):
        found = compiled(*(bodies if isinstance(bodies, list) else [bodies]))
        snapshot = Snapshot(found.policies, found.exceptions)
        files = FileFacts([document.body for document in found.objects], complete=True)
        defaults = {
            "insecure_registries": (signed.host, signed.dead_host),
            "trust_root": signed.sigstore.trust_root(),
        }
        with asyncio.Runner() as runner:
            images = ImageFacts(ImageSettings(**defaults | settings), "ostiary")
            images.read_secrets_from(files)
            try:
                for phase in (evaluation.mutate, evaluation.validate):
                    facts = FactTable()
                    running = phase(
                        snapshot, Context(request_for(subject, operation, **request or {}), facts)
                    )
                    while questions := running.advance():
                        for question in questions:
                            facts[question] = _answer(question, images, files, runner)
                    subject = running.object
            finally:
                runner.run(images.__aexit__())
        return Admission(subject, running.results)

    return admit


def _answer(question, images, files, runner):
    about_image = isinstance(question.query, ImageCheck | ImageData)
    assert not about_image or question.query.reference.partition(":")[0] in ("127.0.0.1", "")
    try:
        return runner.run((images if about_image else files).fetch(question))
    except LookupFailed as error:
        return error
