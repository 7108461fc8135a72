"""Loads the files that `apply` and `explain` name. What cannot be used is named, and the rest is loaded."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.compiler import CompiledDocuments
from ostiary.dialects.exception_namespaces import DEFAULT_NAMESPACE
from ostiary.dialects.stubs import is_stub
from ostiary.dialects.units import configures_policies, is_exception, is_policy
from ostiary.documents.document import Document
from ostiary.documents.files import find_files
from ostiary.facts.catalog import Catalog, outline
from ostiary.facts.files import Mocks
from ostiary.images.settings import ImageSettings
from ostiary.model.errors import BrokenPolicy, InputError, MissingInput, Origin
from ostiary.tools.inputs.policy_files import (
    PolicyDocuments,
    load_policies,
    read_policy_files,
)
from ostiary.tools.inputs.remote import Git, local_path
from ostiary.tools.inputs.resources import (
    OfflineSubject,
    read_objects,
    read_payload,
    stream_objects,
    subjects_of,
)
from ostiary.tools.inputs.side_files import Surroundings, UserInfo, read_context, read_user
from ostiary.tools.inputs.spooled_subjects import SpooledSubjects
from ostiary.tools.inputs.values import SuppliedValues, read_values_file
from ostiary.tools.offline import rulebook
from ostiary.tools.offline.admitter import Admitter
from ostiary.tools.offline.outside import registry_facts
from ostiary.tools.offline.stand_ins import World
from ostiary.tools.terminal import warn

_DEFINITION = "CustomResourceDefinition"


class InputPaths(Struct, frozen=True, kw_only=True):
    """Each is a file, a folder, a URL, or `-` for standard input."""

    policies: Sequence[str]
    resources: Sequence[str]
    payloads: Sequence[str]
    payload_queries: Sequence[str] = ()
    exceptions: Sequence[str]
    targets: Sequence[str]
    parameters: Sequence[str]
    definitions: Sequence[str]
    values_file: str | None
    user_file: str | None
    context_file: str | None
    settings: dict[str, str]  # variables that beat those of the values file
    exceptions_within_resources: bool
    exceptions_within_policies: bool
    namespace: str  # for objects that name none
    git: Git
    registries: ImageSettings | None  # None when registries are not to be asked
    artifacts: ImageSettings | None  # None when no policy or exception is at an oci:// URL
    stop_at_a_fault: bool


class CountedSubjects(Protocol):
    """Subjects that need not all be in memory."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[OfflineSubject]: ...


class Inputs(Struct, frozen=True):
    loaded: CompiledDocuments
    subjects: CountedSubjects
    world: World
    faults: list[InputError]  # of the policies and objects that could not be used; each was shown
    exception_namespaces: Sequence[str] = (DEFAULT_NAMESPACE,)  # where a new exception would count

    def require_whole(self) -> None:
        """Fail the run, after the rest was judged."""
        if self.faults:
            sys.stdout.flush()
            first, others = self.faults[0], len(self.faults) - 1
            place = Origin(first.origin.file, first.origin.line)
            more = f", and {others} more above" if others else ""
            raise InputError(
                f"not all was judged, because of {place} ({first.problem.splitlines()[0]}){more}"
            )

    def admitter(self) -> Admitter:
        policies, exceptions = self.loaded.policies, self.loaded.exceptions
        return Admitter(
            self.world,
            rulebook.for_objects(policies, exceptions, has_targets=bool(self.world.targets)),
            rulebook.for_payloads(policies, exceptions),
        )


def load_inputs(paths: InputPaths, cleanup: ExitStack, more_policies: Sequence[Document] = ()) -> Inputs:
    faults: list[InputError] = []

    def on_fault(error: InputError) -> None:
        if paths.stop_at_a_fault:
            raise error
        print(f"Error: {error}", file=sys.stderr)
        faults.append(type(error)(error.problem, error.origin))  # Its traceback would keep the document.

    def on_policy_fault(error: InputError) -> None:
        on_fault(error if isinstance(error, MissingInput) else BrokenPolicy(error.problem, error.origin))

    def objects(sources: Sequence[str]) -> list[Document]:
        return read_objects(
            (local_path(each, paths.git, cleanup, paths.artifacts) for each in sources),
            warn,
            on_fault=on_fault,
        )

    values = read_values_file(paths.values_file) if paths.values_file else SuppliedValues()
    sources = {source: local_path(source, paths.git, cleanup, paths.artifacts) for source in paths.policies}
    files = read_policy_files(list(sources.values()), warn, on_policy_fault)
    policies = [*files.documents, *more_policies]
    subjects, exceptions_within = SpooledSubjects(paths.namespace), []
    resource_paths = (local_path(each, paths.git, cleanup) for each in paths.resources)
    for document in stream_objects(resource_paths, warn, on_fault):
        if paths.exceptions_within_resources and is_exception(document):
            exceptions_within.append(document)
        else:
            subjects.add(document)
    exceptions = _exceptions_among(policies, objects(paths.exceptions), paths) + exceptions_within
    loaded = load_policies(
        [*(each for each in policies if not is_exception(each)), *exceptions], warn, on_policy_fault
    )
    _account_for_sources(sources, files, bool(faults or any(map(is_policy, more_policies))))
    for name in sorted(values.policy_names() - {policy.ref.name for policy in loaded.policies}):
        warn(f'{paths.values_file}: there is no policy "{name}", so its values have no effect')
    values = _with_settings(values, paths.settings)
    context = read_context(paths.context_file) if paths.context_file else Surroundings()
    user = read_user(paths.user_file) if paths.user_file else UserInfo()
    supplied = [*objects(paths.definitions), *objects(paths.parameters), *loaded.objects]
    bodies = [*context.objects, *(document.body for document in supplied if document.kind)]
    catalog = subjects.catalog = Catalog(chain(bodies, outline(subjects.by_kind())))
    world = World(
        values=values,
        user=user.info,
        supplied=bodies,
        targets=[target.body for target in subjects_of(objects(paths.targets), catalog, paths.namespace)],
        spooled=subjects.by_kind(),
        mocks=Mocks(images=context.images, roles=user.roles),
        connected=not values.names_a_variable(),
        outside=registry_facts(paths.registries, cleanup, bodies) if paths.registries else None,
        calls_webhooks=bool(user.info),
    )
    subjects.payloads = [read_payload(path, path) for path in paths.payloads]
    if paths.payload_queries:
        from ostiary.tools.inputs.payload_parts import picked_payloads

        subjects.payloads = picked_payloads(subjects.payloads, paths.payload_queries)
    if subjects.payloads and not any(policy.triggers.payload for policy in loaded.policies):
        warn(
            "no policy has spec.evaluation.mode: JSON or is of json.kyverno.io, so none applies to a --json payload"
        )
    return Inputs(loaded, subjects, world, faults)


def _with_settings(values: SuppliedValues, settings: dict[str, str]) -> SuppliedValues:
    return replace(
        values,
        everywhere=values.everywhere | settings,
        by_resource={key: each | settings for key, each in values.by_resource.items()},
    )


def _exceptions_among(policies: list[Document], given: list[Document], paths: InputPaths) -> list[Document]:
    exceptions = [each for each in given if is_exception(each) and not is_stub(each)]
    if paths.exceptions and not exceptions:
        warn(f"there is no PolicyException in {', '.join(paths.exceptions)}")
    for document in given if exceptions else ():
        if not is_exception(document) or is_stub(document):
            warn(f"{document.origin()}: is no PolicyException with a spec (passed over)")
    used = {(each.file, each.line) for each in exceptions}
    for document in (each for each in policies if is_exception(each) and (each.file, each.line) not in used):
        if paths.exceptions_within_policies:
            exceptions.append(document)
        else:
            warn(f"{document.origin()}: is not used; add --exceptions-within-policies")
    return exceptions


def _account_for_sources(sources: dict[str, Path], files: PolicyDocuments, has_other_news: bool) -> None:
    """Sources with no policy are a mistake, unless they are what a chart gives when it renders nothing."""
    judging = [each for each in files.documents if is_policy(each) and not is_exception(each)]
    if not (judging or files.passed_over or has_other_news):
        problem = f"there is no policy in {', '.join(sources) or 'the cluster'}"
        if files.documents or not sources or any(map(_is_no_charts_output, sources.values())):
            raise MissingInput(problem)
        warn(f"{problem}, so nothing was judged")
    by_file: dict[str, list[Document]] = {}
    for document in files.documents:
        by_file.setdefault(document.file, []).append(document)
    for source, path in sources.items():
        held = [each for file in find_files([path]) for each in by_file.get(str(file), ()) if each.kind]
        if held and not any(configures_policies(each) or each.kind == _DEFINITION for each in held):
            warn(f"{source} holds no policy, so its objects only answer lookups; to judge them, use -r")


def _is_no_charts_output(path: Path) -> bool:
    """Helm prints a line break at least, whereas an export that failed leaves no byte."""
    return path.is_dir() or (path.is_file() and not path.stat().st_size)
