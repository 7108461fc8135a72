apiVersion: v1
kind: Pod
metadata:
  name: till
  namespace: shop
  labels: {app: till, cost-centre: someone-else}
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
---
apiVersion: v1
kind: Pod
metadata:
  name: experiment
  namespace: lab
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
