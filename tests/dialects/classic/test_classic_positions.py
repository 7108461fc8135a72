"""Each part of a rule knows the line that it was written on."""

import pytest

from ostiary.analysis.walk import find
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.files import read_documents
from ostiary.ir.comparisons import Compare
from ostiary.ir.context import ApiLookup, ContextEntry
from ostiary.ir.expressions import JmesPath
from ostiary.ir.judgements import Matches
from ostiary.ir.loops import Iteration

POLICY = """\
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: p}
spec:
  rules:
    - name: r
      match: {resources: {kinds: [Service]}}
      context:
        - name: found
          apiCall:
            urlPath: /api/v1/nodes
      validate:
        message: No.
        foreach:
          - list: request.object.spec.ports
            preconditions:
              - operator: Equals
                key: "{{ element.protocol }}"
                value: TCP
            pattern:
              port: ">1024"
              name: "{{ found.kind }}-*"
"""


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        (ContextEntry, {9}),
        (ApiLookup, {10}),
        (Iteration, {15}),
        (Compare, {17}),
        (Matches, {20}),
        (JmesPath, {10, 11, 13, 15, 18, 19, 22}),
    ],
)
def test_a_node_points_at_its_line(tmp_path, kind, lines):
    file = tmp_path / "policy.yaml"
    file.write_text(POLICY)
    (policy,) = compile_documents(read_documents([file])).policies
    assert {node.origin.line for node in find(policy, kind)} == lines
