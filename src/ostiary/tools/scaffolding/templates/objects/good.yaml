apiVersion: v1
kind: Pod
metadata:
  name: good
  labels:
    team: shop
spec:
  containers:
    - name: web
      image: registry.example.com/web:1.0
