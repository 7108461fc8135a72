"""Judges what was typed, as `explain` and `lint` would judge files. Lookups find only the typed objects."""

import time
from collections.abc import Iterator

from ostiary.dialects.compiler import CompiledDocuments, compile_documents
from ostiary.documents.document import Document
from ostiary.documents.files import mend_seams, unwrap_list
from ostiary.documents.yaml_reader import parse_documents
from ostiary.engine.admission import admit
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.catalog import Catalog
from ostiary.facts.files import FileFacts
from ostiary.model.errors import InputError
from ostiary.model.lookups import Facts
from ostiary.model.request import Request
from ostiary.model.result import Status
from ostiary.model.values import equal
from ostiary.tools.explaining.causes import explain
from ostiary.tools.inputs.resources import check_object, subjects_of
from ostiary.tools.inputs.values import SuppliedValues
from ostiary.tools.linting.linter import lint
from ostiary.tools.linting.screen_checks import Screening
from ostiary.tools.offline import rulebook
from ostiary.tools.offline.admitter import Admitter, Judgement
from ostiary.tools.offline.requests import Requests
from ostiary.tools.offline.stand_ins import World
from ostiary.tools.playground.messages import OBJECT, POLICY, Experiment, Observation, Remark, Ruling
from ostiary.tools.terminal import object_diff

_TIMED_RUNS = 50
_TIMING_SECONDS = 0.01


def observe(experiment: Experiment) -> Observation:
    remarks: list[Remark] = []
    policies, objects = (_read(pane, getattr(experiment, pane), remarks) for pane in (POLICY, OBJECT))
    try:
        report = lint(policies, [], time.time())
        remarks += (
            Remark(POLICY, each.origin.line, each.level, each.check, each.message) for each in report.problems
        )
        loaded = compile_documents(policies)
        screened = [str(ref) for ref, state in report.screening.items() if state is Screening.SCREENED]
        rulings = [] if _has_unread(remarks) else list(_rulings(loaded, objects, experiment.operation))
    except InputError as error:
        if (remark := _remark(error, POLICY)) not in remarks:
            remarks.append(remark)
        return Observation([], _in_order(remarks), [], "The policy does not load.")
    if _has_unread(remarks):
        obstacle = "Mend what is marked, and the verdict will show here."
    else:
        obstacle = "" if rulings else "Write an object to judge." if loaded.policies else "Write a policy."
    return Observation(rulings, _in_order(remarks), screened, obstacle)


def _read(pane: str, text: str, remarks: list[Remark]) -> list[Document]:
    try:
        documents = [
            item for each in parse_documents(mend_seams(text) + "\n", pane) for item in unwrap_list(each)
        ]
    except InputError as error:
        remarks.append(_remark(error, pane, "unreadable"))
        return []
    for document in documents:
        try:
            check_object(document)
        except InputError as error:
            remarks.append(_remark(error, pane, "unreadable"))
    return [] if any(each.pane == pane for each in remarks) else documents


def _remark(error: InputError, pane: str, check: str = "invalid") -> Remark:
    return Remark(error.origin.file or pane, error.origin.line, "error", check, error.problem)


def _has_unread(remarks: list[Remark]) -> bool:
    return any(each.check == "unreadable" for each in remarks)


def _in_order(remarks: list[Remark]) -> list[Remark]:
    return sorted(remarks, key=lambda each: (each.pane != POLICY, each.line))


def _rulings(loaded: CompiledDocuments, objects: list[Document], operation: str) -> Iterator[Ruling]:
    if not loaded.policies:
        return
    policies, exceptions = loaded.policies, loaded.exceptions
    supplied = [document.body for document in loaded.objects]
    subjects = subjects_of(objects, Catalog((*supplied, *(document.body for document in objects))))
    resources = [subject.body for subject in subjects if subject.request is None]
    values = SuppliedValues({"request.operation": operation})
    world = World(values, supplied=supplied, resources=resources, connected=True)
    admitter, requests = (
        Admitter(world, rulebook.for_objects(policies, exceptions, has_targets=False)),
        Requests(policies, world),
    )
    as_served = Snapshot(policies, exceptions).for_admission().fast()
    facts = FileFacts([*supplied, *resources], complete=True)
    for subject in subjects:
        judgement = admitter.judge(subject)
        decision, request = judgement.decision, requests.about(subject, subject.body, operation, {})
        stories = [explain(answer) for answer in judgement.answers]
        is_changed = not equal(subject.body, judgement.object)
        yield Ruling(
            f"{subject.identity.kind} {subject.identity.name}",
            _verdict(judgement, is_changed),
            decision.message.strip(),
            decision.warnings,
            object_diff(subject.body, judgement.object, "as sent", "as stored") if is_changed else "",
            stories,
            _microseconds(as_served, request, facts),
        )


def _verdict(judgement: Judgement, is_changed: bool) -> str:
    statuses = {result.status for answer in judgement.answers for result in answer.results}
    if not judgement.decision.allowed:
        return "denied"
    if statuses & {Status.ERROR, Status.FAIL}:
        return "error" if Status.ERROR in statuses else "failed"
    return "changed" if is_changed else "allowed" if statuses - {Status.SKIP} else "unmatched"


def _microseconds(snapshot: Snapshot, request: Request, facts: Facts) -> float:
    """The least CPU time of several runs on a worker's path, since the first also builds the indexes."""
    costs: list[float] = []
    while len(costs) < 2 or (len(costs) < _TIMED_RUNS and sum(costs[1:]) < _TIMING_SECONDS):
        started = time.thread_time()
        admit(snapshot, request, facts)
        costs.append(time.thread_time() - started)
    return min(costs) * 1e6
