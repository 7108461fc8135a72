apiVersion: test.gatekeeper.sh/v1alpha1
kind: Suite
metadata:
  name: $name
tests:
  - name: $name
    template: ../template.yaml
    constraint: ../constraint.yaml
    cases:
      - name: good
        object: good.yaml
        assertions:
          - violations: 0
      - name: bad
        object: bad.yaml
        assertions:
          - violations: 1
