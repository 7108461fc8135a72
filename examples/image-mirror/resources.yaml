apiVersion: v1
kind: Pod
metadata:
  name: mixed
  namespace: shop
spec:
  initContainers:
    - name: wait
      image: docker.io/tools/wait:2
  containers:
    - name: app
      image: registry.example/shop/app:1.0
    - name: proxy
      image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: own
  namespace: shop
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
