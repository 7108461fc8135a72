import pytest

from ostiary.analysis.types.findings import TypeFinding
from ostiary.dialects.status import Readiness, current_conditions, is_ready, policy_status
from ostiary.dialects.type_status import stored_findings
from ostiary.documents.document import Document
from ostiary.model.errors import Origin

FINDING = TypeFinding("unknown-field", True, "no such field", "", Origin(path="spec.x"))


@pytest.mark.parametrize(
    ("api_version", "strict"),
    [
        ("kyverno.io/v1", False),
        ("kyverno.io/v1", True),
        ("policies.kyverno.io/v1", False),
        ("policies.kyverno.io/v1", True),
        ("constraints.gatekeeper.sh/v1beta1", False),
    ],
)
def test_a_finding_stays_until_the_policy_changes_or_is_checked_again(api_version, strict):
    body = {"apiVersion": api_version, "kind": "Some", "metadata": {"name": "a", "uid": "u", "generation": 1}}

    def written(findings):
        standing = Readiness(findings=findings)
        body["status"] = policy_status(Document(body), None, standing, strict_schema=strict)
        document = Document(body)
        assert is_ready(document)
        return [(each.certain, str(each)) for each in stored_findings(document, current_conditions(document))]

    told = [(True, "spec.x: no such field")]
    assert [written(each) for each in ((FINDING,), None, (), (FINDING,))] == [told, told, [], told]
    body["metadata"]["generation"] = 2
    assert written(None) == []
