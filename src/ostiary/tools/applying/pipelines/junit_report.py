"""Every result as a JUnit test case, in a suite for its policy."""

import sys
from collections import Counter
from html import escape

from ostiary.documents.spool import Spool, SpooledList
from ostiary.model.result import Status
from ostiary.tools.applying.pipelines.mentions import Mention
from ostiary.tools.terminal import one_line

_ELEMENTS = {Status.FAIL: "failure", Status.ERROR: "error", Status.SKIP: "skipped"}


class JunitReport:
    statuses = frozenset(Status)

    def __init__(self) -> None:
        self._spool = Spool()
        self._suites: dict[str, tuple[SpooledList[str], Counter[Status]]] = {}

    def add(self, mention: Mention) -> None:
        suite = str(mention.policy.ref) if mention.policy else "unusable inputs"
        if suite not in self._suites:
            self._suites[suite] = SpooledList(self._spool), Counter()
        cases, counts = self._suites[suite]
        cases.append(_case(mention))
        counts[mention.status] += 1

    def print(self) -> None:
        every = sum((counts for _, counts in self._suites.values()), Counter[Status]())
        print(f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites{_totals("ostiary apply", every)}>')
        for name, (cases, counts) in self._suites.items():
            print(f"  <testsuite{_totals(name, counts)}>")
            sys.stdout.writelines(cases)
            print("  </testsuite>")
        print("</testsuites>")


def _case(mention: Mention) -> str:
    # GitLab shows only the first case of a name, and two files may hold namesakes.
    place = f"{mention.file}:{mention.line}" if mention.line else mention.file
    name = f"{mention.subject} ({place})" if place else mention.subject or mention.check
    known = {key: str(value) for key, value in (("file", mention.file), ("line", mention.line)) if value}
    start = f"    <testcase{_attributes(classname=mention.check, name=name, **known)}"
    if mention.status is Status.PASS:
        return f"{start}/>\n"
    text = escape(mention.text, quote=False)
    if element := _ELEMENTS.get(mention.status):
        return f"{start}><{element}{_attributes(message=mention.message)}>{text}</{element}></testcase>\n"
    return f"{start}><system-out>Warning: {text}</system-out></testcase>\n"


def _totals(name: str, counts: Counter[Status]) -> str:
    numbers = {
        "failures": counts[Status.FAIL],
        "errors": counts[Status.ERROR],
        "skipped": counts[Status.SKIP],
    }
    return _attributes(name=name, tests=counts.total(), **numbers)


def _attributes(**values: object) -> str:
    return "".join(f' {key}="{escape(one_line(str(value)))}"' for key, value in values.items())
