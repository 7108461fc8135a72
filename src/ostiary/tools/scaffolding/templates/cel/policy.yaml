apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: $name
spec:
  # Audit only reports. Change it to Deny once `ostiary plan` finds nothing in the way.
  validationActions: [Audit]
  # A policy for Pods also covers Deployments and the other controllers that make Pods.
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  validations:
    # The expression is true of a good object. `?` reads a field that may be absent.
    - expression: object.metadata.?labels.team.orValue('') != ''
      message: Every Pod needs a team label.
