"""Writes suites' results as a table, or as one JSON, YAML, Markdown or JUnit document."""

from collections import Counter
from collections.abc import Sequence

import orjson

from ostiary.documents.yaml_writer import dump_yaml
from ostiary.model.values import JsonObject
from ostiary.tools.suites.outcome import Row, RowCheck, SuiteReport
from ostiary.tools.terminal import indented, one_line, table

FORMATS = ("json", "yaml", "markdown", "junit")


def load_failure(report: SuiteReport) -> RowCheck:
    """A suite that could not run counts as one failed test, so that no format can hide it."""
    return RowCheck(Row(report.name, "", "*", ""), report.path, False, "Test error", report.error)


def as_table(checks: Sequence[RowCheck], detailed: bool, colour: bool) -> str:
    records = _records(checks, detailed)
    return table(
        [key.upper() for key in records[0]], [list(map(str, each.values())) for each in records], colour
    )


def details(check: RowCheck) -> str:
    """Say why a check failed, or why it proves nothing."""
    row = check.row
    head = f"{'Warning' if check.holds else 'Failed'}: {f'{row.policy}/{row.rule}'.rstrip('/')} on {check.resource}"
    if check.holds:
        return f"{head} holds, but checked nothing: {check.leniency}"
    lines = (f"{head}: {check.reason}", indented(_message(check), 1), indented(check.diff, 1))
    return "\n".join(filter(None, lines))


def as_document(checks: Sequence[RowCheck], output_format: str, detailed: bool) -> str:
    records = _records(checks, detailed)
    match output_format:
        case "json":
            return orjson.dumps(records, option=orjson.OPT_INDENT_2).decode()
        case "yaml":
            return dump_yaml(records).removesuffix("\n")
        case "junit":
            return _junit(checks)
    headers = ["ID", "POLICY", "RULE", "RESOURCE", "RESULT", "REASON", *(["MESSAGE"] if detailed else [])]
    rows = [headers, ["----"] * len(headers), *(map(_markdown_cell, each.values()) for each in records)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _message(check: RowCheck) -> str:
    return check.leniency or check.message


def _records(checks: Sequence[RowCheck], detailed: bool) -> list[JsonObject]:
    return [
        {
            "ID": number,
            "POLICY": check.row.policy,
            "RULE": check.row.rule,
            "RESOURCE": check.resource,
            "RESULT": "Pass" if check.holds else "Fail",
            "REASON": check.reason,
        }
        | ({"Message": _message(check)} if detailed else {})
        for number, check in enumerate(checks, 1)
    ]


def _markdown_cell(value: object) -> str:
    return one_line(str(value)).replace("\\", "\\\\").replace("|", "\\|").replace("<", "&lt;")


def _junit(checks: Sequence[RowCheck]) -> str:
    from xml.etree import ElementTree

    def totals(some: Sequence[RowCheck]) -> dict[str, str]:
        return {"tests": str(len(some)), "failures": str(sum(not check.holds for check in some))}

    by_policy: dict[str, list[RowCheck]] = {}
    for check in checks:
        by_policy.setdefault(check.row.policy, []).append(check)
    seen: Counter[tuple[str, str]] = Counter()
    root = ElementTree.Element("testsuites", totals(checks))
    for policy, group in by_policy.items():
        suite = ElementTree.SubElement(root, "testsuite", {"name": one_line(policy)} | totals(group))
        for check in group:
            rule, name = one_line(check.row.rule or policy), one_line(check.resource)
            seen[rule, name] += 1
            if seen[rule, name] > 1:  # GitLab shows only the first of a name, which could hide a failure.
                name = f"{name} ({seen[rule, name]})"
            case = ElementTree.SubElement(suite, "testcase", classname=rule, name=name)
            if check.holds:
                ElementTree.SubElement(case, "system-out").text = one_line(
                    f"{check.reason}: {_message(check)}"
                )
            else:
                text = "".join(char for char in details(check) if char.isprintable() or char == "\n")
                ElementTree.SubElement(case, "failure", message=one_line(check.reason)).text = text
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode")
