"""Writes the linter's problems as text, JSON or SARIF."""

from collections import Counter
from collections.abc import Mapping, Sequence

import orjson

from ostiary.model.result import PolicyRef
from ostiary.model.values import Json, JsonObject
from ostiary.tools.linting.problems import CHECKS, LEVELS, Problem
from ostiary.tools.linting.screen_checks import Screening
from ostiary.tools.sarif import HEADER, physical_location, rule_descriptor
from ostiary.tools.terminal import indented


def as_text(problems: Sequence[Problem], checked: int, screening: Mapping[PolicyRef, Screening]) -> str:
    blocks = [
        "\n".join(
            filter(
                None,
                (
                    f"{each.origin}: {each.level} [{each.check}]",
                    indented(each.message, 1),
                    indented(each.snippet.rstrip(), 2),
                ),
            )
        )
        for each in problems
    ]
    for state in Screening:
        if names := [str(policy) for policy, each in screening.items() if each is state]:
            blocks.append(f"{state}:\n" + indented("\n".join(names), 1))
    counts = Counter(problem.level for problem in problems)
    totals = ", ".join(f"{level}s: {counts[level]}" for level in reversed(LEVELS))
    return "\n\n".join((*blocks, f"policies and exceptions: {checked}, {totals}"))


def as_json(problems: Sequence[Problem]) -> str:
    return _dump(
        [
            {
                "check": each.check,
                "level": each.level,
                "message": each.message,
                "file": each.origin.file,
                "line": each.origin.line,
                "subject": each.origin.subject,
                "field": each.origin.path,
                "snippet": each.snippet,
            }
            for each in problems
        ]
    )


def as_sarif(problems: Sequence[Problem]) -> str:
    rules = [rule_descriptor(check, text, text) for check, text in CHECKS.items()]
    run = {"tool": {"driver": {"name": "ostiary", "rules": rules}}, "results": list(map(_result, problems))}
    return _dump(HEADER | {"runs": [run]})


def _result(problem: Problem) -> JsonObject:
    origin = problem.origin
    text = ": ".join(filter(None, (origin.subject, origin.path, problem.message)))
    return {
        "ruleId": problem.check,
        "ruleIndex": list(CHECKS).index(problem.check),
        "level": problem.level,
        "message": {"text": f"{text}\n\n{problem.snippet}".rstrip()},
        "locations": [physical_location(origin.file, origin.line)],
    }


def _dump(value: Json) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
