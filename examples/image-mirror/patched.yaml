apiVersion: v1
kind: Pod
metadata:
  name: mixed
  namespace: shop
spec:
  initContainers:
    - name: wait
      image: mirror.example/hub/tools/wait:2
  containers:
    - name: app
      image: registry.example/shop/app:1.0
    - name: proxy
      image: mirror.example/hub/library/nginx:1.27
