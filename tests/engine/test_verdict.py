import pytest

from ostiary.engine.verdict import ReviewedObject, Verdict, decide
from ostiary.model.result import Action, PolicyRef, Result, Status, Wording

POD = ReviewedObject("Pod", "shop", "web")


def failed(wording, name="p", rule="", message="no", actions=Action.DENY, status=Status.FAIL):
    return Result(PolicyRef("ValidatingAdmissionPolicy", name), rule, status, message, wording, actions)


@pytest.mark.parametrize(
    ("results", "message", "code"),
    [
        pytest.param(
            [failed(Wording.POLICY), failed(Wording.POLICY, "q", status=Status.ERROR)],
            "Policy p failed: no; Policy q error: no",
            0,
            id="CEL policies",
        ),
        pytest.param(
            [failed(Wording.BINDING, rule="b"), failed(Wording.BINDING, "q")],
            "ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no",
            422,
            id="native policies give only the first",
        ),
        pytest.param(
            [failed(Wording.CONSTRAINT), failed(Wording.CONSTRAINT, "q")],
            "[p] no\n[q] no",
            403,
            id="constraints",
        ),
        pytest.param(
            [
                failed(Wording.RULES, "q", "r", "validation error: it's bad"),
                failed(Wording.RULES, "p", "r", "plain"),
            ],
            "\n\nresource Pod/shop/web was blocked due to the following policies \n\n"
            "p:\n  r: plain\nq:\n  r: 'validation error: it''s bad'\n",
            0,
            id="classic rules",
        ),
        pytest.param(
            [failed(Wording.MUTATION)],
            "Resource: shop/web, Kind: Pod, Errors: [Policy p: no]",
            0,
            id="mutations",
        ),
        pytest.param(
            [failed(Wording.CONSTRAINT), failed(Wording.POLICY)], "Policy p failed: no\n[p] no", 0, id="mixed"
        ),
    ],
)
def test_denials_are_worded_as_each_family_words_them(results, message, code):
    verdict = decide(results, POD)
    assert (verdict.allowed, verdict.message, verdict.code) == (False, message, code)


def test_warnings_allow_and_fit_in_a_header():
    results = [failed(Wording.RULES, rule="r", message="two\nlines", actions=Action.WARN)]
    assert decide(results, POD) == Verdict(warnings=("policy p.r: two lines",))


def test_audited_failures_allow_in_silence():
    assert decide([failed(Wording.POLICY, actions=Action.AUDIT)], POD) == Verdict()
