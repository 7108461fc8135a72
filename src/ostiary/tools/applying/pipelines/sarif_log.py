"""Problems as a SARIF log, written a result at a time."""

import sys
from importlib.metadata import version

import orjson

from ostiary.documents.spool import SpooledList
from ostiary.ir.policy import Policy
from ostiary.model.result import Status
from ostiary.model.values import JsonObject
from ostiary.tools.applying.pipelines.mentions import PROBLEMS, Mention
from ostiary.tools.sarif import HEADER, physical_location, rule_descriptor

_LONGEST_DESCRIPTION = 1024  # GitHub's limit


class SarifLog:
    statuses = PROBLEMS

    def __init__(self) -> None:
        self._results = SpooledList[str]()
        self._rules: dict[str, JsonObject] = {}
        self._judged_all = True

    def add(self, mention: Mention) -> None:
        if mention.check not in self._rules:
            self._rules[mention.check] = _descriptor(mention.check, mention.policy)
        self._judged_all = self._judged_all and mention.policy is not None
        location = physical_location(mention.file, mention.line) if mention.file else {}
        if mention.policy:
            location["logicalLocations"] = [{"fullyQualifiedName": mention.subject, "kind": "resource"}]
        result = {
            "ruleId": mention.check,
            "level": "warning" if mention.status is Status.WARN else "error",
            "message": {"text": _literal(mention.text)},
            "locations": [location] if location else [],
            "properties": {"result": mention.status},
        }
        self._results.append(orjson.dumps(result).decode())

    def print(self) -> None:
        driver = {"name": "ostiary", "version": version("ostiary"), "rules": list(self._rules.values())}
        run = {"tool": {"driver": driver}, "invocations": [{"executionSuccessful": self._judged_all}]}
        empty = orjson.dumps(HEADER | {"runs": [run | {"results": []}]}).decode()
        before, _, after = empty.rpartition("[]")
        sys.stdout.write(f"{before}[")
        sys.stdout.writelines(f"{',' if number else ''}\n{text}" for number, text in enumerate(self._results))
        sys.stdout.write(f"]{after}\n")


def _descriptor(check: str, policy: Policy | None) -> JsonObject:
    annotations = policy.annotations if policy else {}
    title = annotations.get("policies.kyverno.io/title") or check
    description = annotations.get("policies.kyverno.io/description") or title
    return rule_descriptor(check, *(_literal(text)[:_LONGEST_DESCRIPTION] for text in (title, description)))


def _literal(text: str) -> str:
    """In SARIF `{0}` is a placeholder and `[a](b)` a link, but this text may be anyone's."""
    return text.replace("{", "{{").replace("}", "}}").replace("](", "] (")
