import pytest

from ostiary.ir.handover import is_handed_over
from ostiary.ir.match import AllOf, Kind, Not, Operations
from ostiary.ir.summary import Phase, RuleSummary
from ostiary.model.request import Route
from ostiary.model.result import Action

PODS = Kind("", "v1", "Pod", "*")
DELETES = Operations(("DELETE",))


@pytest.mark.parametrize(
    ("match", "needs_admission", "operation", "subresource", "handed"),
    [
        pytest.param(PODS, False, "CREATE", "", False, id="a watch shows it"),
        pytest.param(PODS, True, "CREATE", "", True, id="the rule reads the user"),
        pytest.param(Kind("", "v1", "Secret"), True, "CREATE", "", False, id="another kind"),
        pytest.param(Kind("*", "*", "*"), False, "UPDATE", "", True, id="any kind"),
        pytest.param(PODS, False, "CONNECT", "exec", True, id="a subresource"),
        pytest.param(AllOf((PODS, DELETES)), False, "DELETE", "", True, id="deletion asked for"),
        pytest.param(PODS, True, "DELETE", "", False, id="deletion not asked for"),
        pytest.param(AllOf((PODS, Not(DELETES))), True, "DELETE", "", False, id="deletion excluded"),
    ],
)
def test_which_requests_are_handed_over(match, needs_admission, operation, subresource, handed):
    rule = RuleSummary("r", "Generate", (Phase.PLAN,), match, Action.NONE, needs_admission)
    assert is_handed_over(rule, Route("", "v1", "pods", subresource, "Pod", operation, True)) == handed
