# A privileged container is root on its node.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: disallow-privileged-containers
  annotations:
    policies.kyverno.io/title: Disallow privileged containers
    policies.kyverno.io/category: Pod Security
    policies.kyverno.io/severity: high
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  matchConditions:
    - name: outside-system-namespaces
      expression: "!(request.namespace in ['kube-system', 'kube-public', 'kube-node-lease'])"
    # What was admitted earlier can still be scaled, relabelled and rid of its finalizers.
    - name: new-or-changed
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
    - name: privileged
      expression: variables.containers.filter(c, c.?securityContext.?privileged.orValue(false)).map(c, c.name)
  validations:
    - expression: size(variables.privileged) == 0
      messageExpression: >-
        'containers must not be privileged: ' + variables.privileged.join(', ')
---
# `kubectl debug` adds its container through a subresource, which the policy above does not see.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: disallow-privileged-debugging
  annotations:
    policies.kyverno.io/title: Disallow privileged debug containers
    policies.kyverno.io/category: Pod Security
    policies.kyverno.io/severity: high
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/ephemeralcontainers]
  matchConditions:
    - name: outside-system-namespaces
      expression: "!(request.namespace in ['kube-system', 'kube-public', 'kube-node-lease'])"
  variables:
    # One that is already there cannot be removed, and must not block the next.
    - name: privileged
      expression: >-
        object.spec.?ephemeralContainers.orValue([]).filter(c,
          c.?securityContext.?privileged.orValue(false) && !(c in oldObject.spec.?ephemeralContainers.orValue([]))
        ).map(c, c.name)
  validations:
    - expression: size(variables.privileged) == 0
      messageExpression: >-
        'debug containers must not be privileged: ' + variables.privileged.join(', ')
