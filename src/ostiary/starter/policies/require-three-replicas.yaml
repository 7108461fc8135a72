# With three replicas, one can be draining while another fails. This one is a native Kubernetes policy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: require-three-replicas
  annotations:
    policies.kyverno.io/title: Require three replicas
    policies.kyverno.io/category: Best Practices
    policies.kyverno.io/severity: medium
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, deployments/scale]
  matchConditions:
    # In a cluster the API server enforces this itself, and must let Ostiary be stopped in an outage.
    - name: outside-system-namespaces
      expression: "!(request.namespace in ['kube-system', 'kube-public', 'kube-node-lease', 'ostiary'])"
    # What was admitted earlier can still be changed in other ways.
    - name: new-or-rescaled
      expression: oldObject == null || object.spec.?replicas != oldObject.spec.?replicas
  variables:
    # A Deployment that leaves it out gets one; a Scale leaves out zero.
    - name: replicas
      expression: "object.spec.?replicas.orValue(object.kind == 'Scale' ? 0 : 1)"
  validations:
    - expression: variables.replicas >= 3
      messageExpression: >-
        'a Deployment needs at least 3 replicas, not ' + string(variables.replicas)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: require-three-replicas
spec:
  policyName: require-three-replicas
  validationActions: [Deny]
