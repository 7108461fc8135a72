"""Loads all that a Kyverno test names, and evaluates its resources on demand."""

from collections.abc import Callable
from pathlib import Path

from ostiary.dialects.command_line import conventions_of
from ostiary.dialects.compiler import CompiledDocuments, compile_documents
from ostiary.dialects.stubs import is_stub
from ostiary.dialects.units import Unit, is_exception
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.files import read_documents
from ostiary.facts.catalog import Catalog
from ostiary.facts.files import Mocks
from ostiary.images.settings import OCI_URL
from ostiary.model.errors import InputError
from ostiary.model.lookups import Facts
from ostiary.model.values import JsonObject
from ostiary.tools.inputs import side_files
from ostiary.tools.inputs.resources import (
    ObjectIdentity,
    OfflineSubject,
    Warn,
    read_objects,
    read_payload,
    subjects_of,
)
from ostiary.tools.inputs.values import SuppliedValues, read_inline_values, read_values_file
from ostiary.tools.offline.stand_ins import World
from ostiary.tools.suites.kyverno_format import ResultEntry, read_mocked_call, read_mocked_entry
from ostiary.tools.suites.kyverno_order import KyvernoOrder, TurnAnswer


class Suite:
    """Raises InputError for whatever would stop Kyverno's run."""

    def __init__(
        self,
        test: Field,
        entries: list[ResultEntry],
        warn: Warn,
        registry: Facts | None = None,
        pull: Callable[[str], Path] | None = None,
    ) -> None:
        self.entries = entries
        self.invalid: dict[str, str] = {}  # classic policies that do not compile, with the reason
        self._test = test
        self._folder = Path(test.document.file).parent
        self._warn, self._pull = warn, pull
        self._files: dict[Path, list[OfflineSubject]] = {}
        self._answers: dict[tuple[OfflineSubject, str], list[TurnAnswer]] = {}
        self.loaded = self._load_policies()
        for warning in self.loaded.warnings:
            warn(warning)
        values = self._read_values()
        context = side_files.Surroundings()
        if test["context"].text():
            context = side_files.read_context(self._folder / test["context"].text())
        user = side_files.UserInfo()
        if test["userinfo"].text():
            user = side_files.read_user(self._folder / test["userinfo"].text())
        supplied = [*context.objects, *(document.body for document in self.loaded.objects if document.kind)]
        for path in self._paths("clusterResources"):
            supplied += side_files.read_cluster_resources(path, self._folder)
        resources = self._read_resources("resources")
        self._catalog = Catalog((*supplied, *(document.body for document in resources)))
        objects = self._distinct(subjects_of(resources, self._catalog))
        payloads = filter(None, (test["jsonPayload"].text(), *test["jsonPayloads"].texts()))
        self.subjects = objects + [read_payload(self._folder / name, name) for name in payloads]
        self.targets = subjects_of(self._read_resources("targetResources"), self._catalog)
        supplied += _bodies(subjects_of(self._read_resources("paramResources"), self._catalog))
        mocks = Mocks(
            tuple(map(read_mocked_call, test["apiCallResponses"])),
            dict(read_mocked_entry(item, self._folder) for item in test["globalContextEntries"]),
            context.images,
            user.roles,
        )
        self.world = World(
            values,
            user.info,
            self._clone_sources(),
            supplied,
            _bodies(self.targets),
            _bodies(objects),
            mocks,
            connected=bool(test["clusterResources"].texts()),
            outside=registry,
        )
        self._order = KyvernoOrder(self.loaded.policies, self.loaded.exceptions, self.world)

    def answers(self, subject: OfflineSubject, operation: str = "") -> list[TurnAnswer]:
        if (subject, operation) not in self._answers:
            self._answers[subject, operation] = self._order.evaluate(subject, operation)
        return self._answers[subject, operation]

    def objects_in(self, path: Path) -> list[OfflineSubject]:
        """Read a file of expected objects or clone sources, once."""
        if path not in self._files:
            self._files[path] = subjects_of(read_objects([path], self._warn, tolerant=True), self._catalog)
        return self._files[path]

    def _paths(self, key: str) -> list[Path]:
        paths = []
        for item in self._test[key]:
            if "://" not in item.text():
                paths.append(self._folder / item.text())
            elif not (item.text().startswith(OCI_URL) and key in ("policies", "exceptions")):
                raise item.error("is a URL; a suite names files beside it")
            elif self._pull is None:
                raise item.error("is in a registry; add --registry")
            else:
                paths.append(self._pull(item.text()))
        return paths

    def _load_policies(self) -> CompiledDocuments:
        documents = []
        for document in read_documents(self._paths("policies")):
            if is_stub(document):
                self._warn(f"{document.origin()}: has no spec, so it is no policy (left out)")
            elif is_exception(document):
                self._warn(f"{document.origin()}: is not used; list its file under exceptions")
            else:
                documents.append(document)
        documents += filter(is_exception, read_documents(self._paths("exceptions")))
        return compile_documents(documents, self._on_fault)

    def _on_fault(self, unit: Unit, error: InputError) -> None:
        if unit.is_exception or error.problem.startswith("unknown field") or "not supported" in error.problem:
            raise error
        if error.problem.startswith("must be ") or " is not one of " in error.problem:  # against the schema
            self._warn(f"{error} (left out)")
        elif conventions_of(unit.ref).holds_if_invalid:
            self.invalid[unit.ref.name] = str(error)
        else:
            raise error

    def _read_values(self) -> SuppliedValues:
        test = self._test
        if test["values"]:
            if test["variables"].text():
                self._warn(f"{test['variables'].origin}: is not read, since the test has inline values")
            return read_inline_values(test["values"])
        return (
            read_values_file(self._folder / test["variables"].text())
            if test["variables"].text()
            else SuppliedValues()
        )

    def _read_resources(self, key: str) -> list[Document]:
        paths = self._paths(key)
        absent = [path for path in paths[1:] if not path.exists()]
        for path in absent:
            self._warn(f"{path}: does not exist (left out)")
        return read_objects((path for path in paths if path not in absent), self._warn, tolerant=True)

    def _distinct(self, subjects: list[OfflineSubject]) -> list[OfflineSubject]:
        first: dict[ObjectIdentity, OfflineSubject] = {}
        for subject in subjects:
            own = subject.identity
            key = ObjectIdentity(own.api_version.rpartition("/")[0], own.kind, own.namespace, own.name)
            if first.setdefault(key, subject) is not subject:
                self._warn(f"{own} is among the resources twice; only the first is evaluated")
        return list(first.values())

    def _clone_sources(self) -> dict[str, list[JsonObject]]:
        sources: dict[str, list[JsonObject]] = {}
        for entry in self.entries:
            if entry.clone_source:
                sources.setdefault(entry.policy_name, []).extend(_bodies(self.objects_in(entry.clone_source)))
        return sources


def _bodies(subjects: list[OfflineSubject]) -> list[JsonObject]:
    return [subject.body for subject in subjects]
