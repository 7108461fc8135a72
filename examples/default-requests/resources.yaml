apiVersion: v1
kind: Pod
metadata:
  name: bare
  namespace: shop
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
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
        requests: {cpu: "2"}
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
---
apiVersion: v1
kind: Pod
metadata:
  name: dns
  namespace: kube-system
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
