# Whoever is paged for a Pod needs to know whose it is, and whether it is production.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: require-labels
  annotations:
    policies.kyverno.io/title: Require owner and environment labels
    policies.kyverno.io/category: Best Practices
    policies.kyverno.io/severity: low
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
    # What was admitted earlier can still be changed in other ways.
    - name: new-or-relabelled
      expression: >-
        oldObject == null || ['owner', 'environment'].exists(name,
          object.metadata.?labels[?name].orValue('') != oldObject.metadata.?labels[?name].orValue(''))
  variables:
    - name: missing
      expression: "['owner', 'environment'].filter(name, object.metadata.?labels[?name].orValue('') == '')"
  validations:
    - expression: size(variables.missing) == 0
      messageExpression: >-
        'Pods need these labels: ' + variables.missing.join(', ')
