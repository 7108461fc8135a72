"""Changes among files, one for each policy and exception. Nearly every policy judges every Pod."""

import time

from benchmarks.driving import scratch, write_policies
from benchmarks.harness import Report
from benchmarks.size.changes import MOST_REVIEW_SECONDS, Change, large_set, meanwhile, time_changes, valid_pod
from ostiary.model.values import JsonObject
from ostiary_loadtest.usage import measure
from tests.support.gateway import review_of, serving


def run(report: Report, policies: int, exceptions: int) -> None:
    report.section(
        f"Changes among the files of {policies:,} cluster-wide policies and {exceptions:,} exceptions"
    )
    documents = large_set(policies, exceptions, cluster_wide=policies - 3)
    with scratch() as folder:

        def make(change: Change) -> None:
            file = folder / f"{change.document['metadata']['name']}.json"
            file.unlink() if change.removed else write_policies(file, [change.document])

        for document in documents:
            write_policies(folder / f"{document['metadata']['name']}.json", [document])
        began = time.monotonic()
        with serving(folder, "--workers=2") as gateway:
            report.figure("until it serves", time.monotonic() - began, "s")

            def allows(pod: JsonObject) -> bool:
                return bool(gateway.validate(review_of(pod))["allowed"])

            with meanwhile(lambda number: allows(valid_pod(number))) as reviews:
                time_changes(report, documents, make, allows)
            reviews.report(report, "reviews of valid Pods", MOST_REVIEW_SECONDS)
            report.figure(
                "memory of the front and two workers", measure(gateway.process.pid).memory_mib, "MiB"
            )
