# A moving tag makes two Pods of one workload run different code. No tag at all means latest.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: disallow-latest-tag
  annotations:
    policies.kyverno.io/title: Disallow the latest tag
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
    - name: unpinned
      expression: >-
        variables.containers.map(c, c.image).filter(name,
          !name.contains('@') && (name.endsWith(':latest') || !name.matches(':[^/]+$')))
  validations:
    - expression: size(variables.unpinned) == 0
      messageExpression: >-
        'images need a digest or a tag other than latest: ' + variables.unpinned.join(', ')
