apiVersion: v1
kind: Pod
metadata:
  name: bare
  namespace: shop
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
      resources:
        requests: {cpu: 100m, memory: 128Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: partial
  namespace: shop
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
      resources:
        requests: {cpu: "2", memory: 128Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: limited
  namespace: shop
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
      resources:
        limits: {memory: 64Mi}
        requests: {cpu: 100m}
