"""Changes with a file for each policy and exception, and then one for all. Nearly every policy judges every Pod."""

import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.driving import scratch
from benchmarks.harness import Report
from benchmarks.size.changes import MOST_REVIEW_SECONDS, Change, large_set, meanwhile, time_changes, valid_pod
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.values import JsonObject
from ostiary_loadtest.usage import measure
from tests.support.gateway import review_of, serving


def run(report: Report, policies: int, exceptions: int) -> None:
    documents = large_set(policies, exceptions, cluster_wide=policies - 3)
    texts = {each["metadata"]["name"]: _text_of(each) for each in documents}  # in their order in one file
    with scratch() as folder:
        many, one, served = folder / "many", folder / "one", folder / "served"

        def keep(change: Change) -> str:
            """The document goes to the top, so that the others' lines change."""
            nonlocal texts
            texts.pop(name := change.document["metadata"]["name"], None)
            texts = texts if change.removed else {name: _text_of(change.document)} | texts
            return str(name)

        def change_its_own(change: Change) -> None:
            file = many / f"{(name := keep(change))}.yaml"
            file.unlink() if change.removed else _replace(file, texts[name])

        def change_the_one(change: Change) -> None:
            keep(change)
            _replace(one / "all.yaml", "".join(texts.values()))

        def allows(pod: JsonObject) -> bool:
            return bool(gateway.validate(review_of(pod))["allowed"])

        def try_changes(make: Callable[[Change], None], turn: int) -> None:
            with meanwhile(lambda number: allows(valid_pod(number))) as reviews:
                time_changes(report, documents, make, allows, turn)
            reviews.report(report, "reviews of valid Pods", MOST_REVIEW_SECONDS)

        many.mkdir()
        for name, text in texts.items():
            (many / f"{name}.yaml").write_text(text)
        served.symlink_to(many)
        report.section(
            f"Changes among {policies:,} cluster-wide policies and {exceptions:,} exceptions, a file each"
        )
        began = time.monotonic()
        with serving(served, "--workers=2") as gateway:
            report.figure("until it serves", time.monotonic() - began, "s")
            try_changes(change_its_own, 0)

            report.section("The same, all in one file")
            one.mkdir()
            _replace(one / "all.yaml", "".join(texts.values()))
            loads = len(gateway.events("policies loaded"))
            (folder / "next").symlink_to(one)
            (folder / "next").replace(served)
            gateway.wait_for_event("policies loaded", loads + 1)
            try_changes(change_the_one, 1)
            report.figure(
                "memory of the front and two workers", measure(gateway.process.pid).memory_mib, "MiB"
            )


def _text_of(document: JsonObject) -> str:
    return f"---\n{dump_yaml(document)}"


def _replace(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}")
    draft.write_text(text)
    draft.replace(file)
