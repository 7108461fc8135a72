apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: $name
spec:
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
---
# A policy does nothing until a binding names it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: $name
spec:
  policyName: $name
  # Audit only reports. Change it to Deny once `ostiary plan` finds nothing in the way.
  validationActions: [Audit]
