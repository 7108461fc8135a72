apiVersion: v1
kind: Pod
metadata:
  name: till
  namespace: shop
  labels: {app: till, team: payments, cost-centre: cc-410}
spec:
  containers:
    - name: app
      image: registry.example/shop/app:1.0
