# Kyverno CEL: add a label
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata:
  name: cost-centre
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{metadata: Object.metadata{
            labels: {'cost-centre': request.namespace}}}
--- # the object
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels:
    team: checkout
spec:
  containers:
    - name: app
      image: registry.example.com/web:1.4.2
    - name: proxy
      image: docker.io/library/nginx:latest
