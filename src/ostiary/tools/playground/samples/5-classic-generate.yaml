# Kyverno classic: generate a quota
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: first-quota
spec:
  rules:
    - name: pods
      match:
        any:
          - resources:
              kinds: [Namespace]
      generate:
        apiVersion: v1
        kind: ResourceQuota
        name: pods
        namespace: "{{ request.object.metadata.name }}"
        data:
          spec:
            hard:
              pods: "20"
--- # the object
apiVersion: v1
kind: Namespace
metadata:
  name: shop
