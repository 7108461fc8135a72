apiVersion: v1
kind: Pod
metadata:
  name: bad
spec:
  containers:
    - name: web
      image: registry.example.com/web:1.0
