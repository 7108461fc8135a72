# Kyverno classic: default the requests
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: default-requests
spec:
  rules:
    - name: memory
      match:
        any:
          - resources:
              kinds: [Pod]
      mutate:
        patchStrategicMerge:
          spec:
            containers:
              - (name): "*"
                resources:
                  requests:
                    +(memory): 64Mi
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
