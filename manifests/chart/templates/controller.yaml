{{- if .Values.controller.enabled }}
{{- $this := list . "controller" }}
{{- $controller := .Values.controller }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ostiary.metadata" $this | nindent 2 }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels: {{- include "ostiary.selector" $this | nindent 6 }}
  template:
    {{- include "ostiary.pod" $this | nindent 4 }}
      containers:
        - name: controller
          {{- include "ostiary.container" . | nindent 10 }}
          args:
            - controller
            {{- include "ostiary.clusterArgs" . | nindent 12 }}
            - --port=9444
            - --advertise=$(POD_IP)
            {{- range $controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- with $controller.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: handover, containerPort: 9444}
            - {name: metrics, containerPort: 9090}
          {{- include "ostiary.probes" . | nindent 10 }}
          resources: {{ toJson $controller.resources }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- with $controller.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
        {{- with $controller.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
# The controller fills it. It is made here so that the controller needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-handover
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
{{- end }}
