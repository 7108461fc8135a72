# Kyverno classic: forbid the latest tag
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pinned-tags
spec:
  rules:
    - name: not-latest
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        failureAction: Enforce
        message: Name a version, not latest.
        pattern:
          spec:
            containers:
              - image: "!*:latest"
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
