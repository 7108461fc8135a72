# The scheduler places Pods by their requests, and limits keep one from starving its neighbours.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: require-requests-and-limits
  annotations:
    policies.kyverno.io/title: Require requests and limits
    policies.kyverno.io/category: Best Practices
    policies.kyverno.io/severity: medium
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
    - name: unbounded
      expression: >-
        variables.containers.filter(c,
          !['cpu', 'memory'].all(name,
            name in c.?resources.?requests.orValue({}) && name in c.?resources.?limits.orValue({}))
        ).map(c, c.name)
  validations:
    - expression: size(variables.unbounded) == 0
      messageExpression: >-
        'containers need CPU and memory requests and limits: ' + variables.unbounded.join(', ')
