# Kyverno CEL: allow one registry
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata:
  name: own-registry
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  validations:
    - expression: >-
        object.spec.containers.all(c,
          c.image.startsWith('registry.example.com/'))
      message: Images must come from registry.example.com.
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
