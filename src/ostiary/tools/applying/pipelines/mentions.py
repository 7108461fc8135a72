"""A result or an unusable input, with its place, in the words that every format for a pipeline uses."""

import os
from collections.abc import Iterator, Sequence
from typing import Protocol

from msgspec import Struct

from ostiary.ir.policy import Policy
from ostiary.model.errors import InputError, Origin, OstiaryError
from ostiary.model.result import Status
from ostiary.tools.applying.pipelines.causes import cause_of
from ostiary.tools.applying.verdicts import CountedVerdict
from ostiary.tools.inputs.resources import OfflineSubject
from ostiary.tools.offline.admitter import Judgement

PROBLEMS = frozenset((Status.FAIL, Status.WARN, Status.ERROR))
_STANDARD_INPUT = "stdin"
_WORDLESS = {Status.FAIL: "validation failed", Status.WARN: "validation failed"}


class Mention(Struct, frozen=True):
    check: str  # `policy/rule`, or the label of a fault's cause
    status: Status
    subject: str
    message: str
    file: str  # empty for an object of a cluster
    line: int  # 0 where it is not known
    policy: Policy | None = None  # None for a fault

    @property
    def text(self) -> str:
        return f"{self.subject}: {self.message}" if self.subject else self.message


class PipelineFormat(Protocol):
    statuses: frozenset[Status]  # those that it shows

    def add(self, mention: Mention) -> None: ...
    def print(self) -> None: ...


class PipelineOutput:
    """An output of `apply`. `chart` is the folder of the chart that the objects were rendered from."""

    def __init__(self, written_as: PipelineFormat, faults: Sequence[OstiaryError], chart: str | None) -> None:
        self._format, self._chart = written_as, chart
        for fault in faults:
            written_as.add(_of_fault(fault))

    def add(self, judgement: Judgement, verdicts: Sequence[CountedVerdict]) -> None:
        if shown := [verdict for verdict in verdicts if verdict.status in self._format.statuses]:
            for mention in self._mentions(judgement.subject, shown):
                self._format.add(mention)

    def finish(self) -> None:
        self._format.print()

    def _mentions(self, subject: OfflineSubject, verdicts: Sequence[CountedVerdict]) -> Iterator[Mention]:
        file, line = self._place(subject)
        own = subject.identity
        name = f"{own.kind} {'/'.join(filter(None, (own.namespace, own.name)))}".strip()
        for verdict in verdicts:
            result = verdict.result
            check = "/".join(filter(None, (result.policy.key, result.rule)))
            lines = (result.message or _WORDLESS.get(verdict.status, verdict.status), result.fields_text())
            message = "\n".join(filter(None, lines))
            yield Mention(
                _printable(check),
                verdict.status,
                _printable(name),
                _printable(message),
                file,
                line,
                verdict.answer.policy,
            )

    def _place(self, subject: OfflineSubject) -> tuple[str, int]:
        """A file that was copied from another project has its `# Source:` comments, but not its templates."""
        if template := subject.template:
            if self._chart is not None:  # Helm starts the path with the chart's name.
                template = os.path.join(self._chart, template.partition("/")[2])
            is_piped = subject.file == "-" or not os.path.isfile(subject.file)
            if is_piped or os.path.isfile(template):
                return template, 0
        return _named(subject.file), subject.line


def _of_fault(fault: OstiaryError) -> Mention:
    origin, problem = (
        (fault.origin, fault.problem) if isinstance(fault, InputError) else (Origin(), str(fault))
    )
    subject = ": ".join(filter(None, (origin.subject, origin.path))) or _named(origin.file)
    return Mention(
        cause_of(fault).label,
        Status.ERROR,
        _printable(subject),
        _printable(problem),
        _named(origin.file),
        origin.line,
    )


def _named(file: str) -> str:
    return _STANDARD_INPUT if file == "-" else file


def _printable(text: str) -> str:
    """XML cannot hold most control characters, nor JSON half of a surrogate pair."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in "\n\t" else "\ufffd" for char in text.replace("\r", "")
    )
