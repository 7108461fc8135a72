"""On every resource of every suite, `explain` gives each rule the engine's verdict and a cause that bears it out."""

import pytest
from msgspec.structs import replace

from ostiary.tools.explaining.causes import explain
from ostiary.tools.explaining.stories import NO_RESULT, UNMATCHED
from ostiary.tools.offline.loading import Inputs
from tests.support.suites import case_suites, corpus_suites, loaded_suites

SUITES = corpus_suites() + case_suites()


def bears_out(story, phase):
    """The causes are found by running the rule again, apart from the verdict."""
    steps = {cause.step for cause in story.causes}
    faults = [
        cause for cause in story.causes if cause.text.startswith("does not hold") or "error" in cause.text
    ]
    if story.verdict == UNMATCHED:
        return steps == {"match"}
    if story.verdict == "error":
        return bool(faults) or "could not be decided" in story.causes[-1].text
    if story.verdict in ("fail", "warn"):
        return (
            "condition" in steps
            if phase == "delete"
            else any(each.clues or each.expression or " at " in each.text or each.place for each in faults)
        )
    assert story.verdict in ("pass", "skip", NO_RESULT)
    return len(steps) > 1 and (story.verdict != "pass" or not faults)


def answers_of(suite, operation):
    values = suite.world.values
    if operation:
        values = replace(values, everywhere=values.everywhere | {"request.operation": operation})
    admitter = Inputs(suite.loaded, [], replace(suite.world, values=values), []).admitter()
    return [answer for subject in suite.subjects for answer in admitter.judge(subject).answers]


@pytest.mark.parametrize("family", sorted({suite.family for suite in SUITES}))
def test_every_verdict_has_its_cause(family):
    explained, wrong = 0, []
    for listed in (each for each in SUITES if each.family == family):
        for suite in loaded_suites(listed.file):
            for operation in {entry.operation for entry in suite.entries}:
                for answer in answers_of(suite, operation):
                    told = explain(answer)
                    verdicts = [
                        (each.rule, each.verdict)
                        for each in told.rules
                        if each.verdict not in (UNMATCHED, NO_RESULT)
                    ]
                    assert verdicts == [(result.rule, answer.status_of(result)) for result in answer.results]
                    wrong += [
                        (listed.name, told.resource, each)
                        for each in told.rules
                        if not bears_out(each, told.phase)
                    ]
                    explained += len(verdicts)
    assert explained
    assert wrong == []
