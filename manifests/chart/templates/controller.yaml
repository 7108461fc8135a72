{{- if include "ostiary.hasController" . }}
{{- $this := list . "controller" }}
{{- $controller := .Values.controller }}
{{- $reports := .Values.reports }}
{{- $token := and .Values.dashboard.enabled .Values.dashboard.tokenSecret }}
{{- /* A change to the sinks renames their ConfigMap, and so replaces the Pods. */}}
{{- $sinks := printf "%s-sinks-%s" .Release.Name (toJson $reports.sinks | sha256sum | trunc 8) }}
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
            - --metrics-port=9090
            - --advertise=$(POD_IP)
            - --report-api={{ $reports.api }}
            - --scan-interval={{ $reports.scanInterval }}
            - --report-rate={{ $reports.rate }}
            - --event-rate={{ $reports.eventRate }}
            {{- if $reports.sinks }}
            - --sinks=/etc/ostiary/sinks/sinks.yaml
            {{- end }}
            {{- if $token }}
            - --dashboard-host=0.0.0.0
            - --dashboard-token-file=/etc/ostiary/dashboard/token
            {{- else if not .Values.dashboard.enabled }}
            - --dashboard-port=0
            {{- end }}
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
            {{- if $token }}
            - {name: dashboard, containerPort: 9092}
            {{- end }}
          {{- include "ostiary.probes" . | nindent 10 }}
          resources: {{ toJson $controller.resources }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- if $reports.sinks }}
            - {name: sinks, mountPath: /etc/ostiary/sinks, readOnly: true}
            {{- end }}
            {{- if $token }}
            - {name: dashboard, mountPath: /etc/ostiary/dashboard, readOnly: true}
            {{- end }}
            {{- with $controller.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
        {{- if $reports.sinks }}
        - {name: sinks, configMap: {name: {{ $sinks }}}}
        {{- end }}
        {{- with $token }}
        - {name: dashboard, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $controller.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if $reports.sinks }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $sinks }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
data:
  sinks.yaml: {{ dict "format" 1 "sinks" $reports.sinks | toYaml | quote }}
{{- end }}
{{- if $token }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ostiary.labels" (list . "dashboard") | nindent 4 }}
spec:
  selector: {{- include "ostiary.selector" $this | nindent 4 }}
  ports:
    - {name: dashboard, port: 9092, targetPort: dashboard}
{{- end }}
---
# The controller fills it with the keys of the hand-over and of its stamps.
# It is made here so that the controller needs no right to create Secrets.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-handover
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
{{- end }}
