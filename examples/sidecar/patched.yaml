apiVersion: v1
kind: Pod
metadata:
  name: asks
  namespace: shop
  annotations: {logs.example/ship: "true"}
spec:
  initContainers:
    - name: log-shipper
      image: registry.example/platform/log-shipper:3.1
      restartPolicy: Always
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {cpu: 100m, memory: 64Mi}
      volumeMounts:
        - {name: shipped-logs, mountPath: /var/log/app, readOnly: true}
  containers:
    - name: app
      image: registry.example/shop/app:1.0
      volumeMounts:
        - {name: shipped-logs, mountPath: /var/log/app}
  volumes:
    - name: shipped-logs
      emptyDir: {}
---
apiVersion: v1
kind: Pod
metadata:
  name: has-it
  namespace: shop
  annotations: {logs.example/ship: "true"}
spec:
  initContainers:
    - name: log-shipper
      image: registry.example/platform/log-shipper:3.1
      restartPolicy: Always
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {cpu: 100m, memory: 64Mi}
      volumeMounts:
        - {name: shipped-logs, mountPath: /var/log/app, readOnly: true}
  containers:
    - name: app
      image: registry.example/shop/app:1.0
      volumeMounts:
        - {name: shipped-logs, mountPath: /var/log/app}
  volumes:
    - name: shipped-logs
      emptyDir: {}
