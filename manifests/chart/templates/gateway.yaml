{{- $this := list . "gateway" }}
{{- $gateway := .Values.gateway }}
{{- $port := $gateway.port | default 9443 }}
{{- $metricsPort := $gateway.metricsPort | default 9090 }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ostiary.metadata" $this | nindent 2 }}
spec:
  {{- if not $gateway.autoscaling.enabled }}
  replicas: {{ $gateway.replicas }}
  {{- end }}
  strategy:
    {{- /* On the host's network a new Pod may find no node with its ports free until an old one has gone. */}}
    rollingUpdate: {maxUnavailable: {{ if $gateway.hostNetwork }}1{{ else }}0{{ end }}, maxSurge: 1}
  selector:
    matchLabels: {{- include "ostiary.selector" $this | nindent 6 }}
  template:
    {{- include "ostiary.pod" $this | nindent 4 }}
      terminationGracePeriodSeconds: 45
      containers:
        - name: front
          {{- include "ostiary.container" . | nindent 10 }}
          args:
            - serve
            - --cluster
            {{- include "ostiary.clusterArgs" . | nindent 12 }}
            - --port={{ $port }}
            - --metrics-port={{ $metricsPort }}
            - --owner={{ .Release.Name }}:gateway
            - --socket-dir=/run/ostiary
            - --workers={{ $gateway.workers }}
            # The API server keeps sending until it hears that the Pod has left the Service.
            - --drain-delay=5s
            - --slo-latency={{ .Values.slo.latency }}
            - --slo-latency-target={{ .Values.slo.latencyTarget }}
            - --slo-availability-target={{ .Values.slo.availabilityTarget }}
            {{- if include "ostiary.hasController" . }}
            - --controller-user=system:serviceaccount:{{ .Release.Namespace }}:{{ include "ostiary.account" (list . "controller") }}
            {{- end }}
            {{- if $gateway.shadow }}
            - --shadow
            {{- end }}
            {{- /* An upgrade with --reuse-values has none of these values. */}}
            {{- $screen := $gateway.screen | default dict }}
            {{- if not (dig "enabled" true $screen) }}
            - --no-screen
            {{- else }}
            - --settling-time={{ $screen.settlingTime | default "1s" }}
            {{- if or $screen.observeAudits (eq .Values.reports.api "none") }}
            - --observe-audits
            {{- end }}
            {{- end }}
            {{- if $gateway.record.enabled }}
            - --record=/recording
            - --record-size={{ $gateway.record.size }}
            - --record-sample={{ $gateway.record.sample }}
            {{- end }}
            {{- if $gateway.tlsSecret }}
            - --tls-cert=/etc/ostiary/tls/tls.crt
            - --tls-key=/etc/ostiary/tls/tls.key
            {{- end }}
            {{- if $gateway.clientCaSecret }}
            - --client-ca=/etc/ostiary/client-ca/ca.crt
            {{- end }}
            {{- if .Values.monitoring.kyvernoMetrics }}
            - --kyverno-metrics
            {{- end }}
            {{- with .Values.monitoring.otlpEndpoint }}
            - {{ print "--otlp-endpoint=" . | quote }}
            {{- end }}
            {{- range $gateway.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- with $gateway.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: https, containerPort: {{ $port }}}
            - {name: metrics, containerPort: {{ $metricsPort }}}
          {{- include "ostiary.probes" . | nindent 10 }}
          resources: {{ toJson $gateway.resources }}
          volumeMounts:
            - {name: sockets, mountPath: /run/ostiary}
            - {name: scratch, mountPath: /tmp}
            {{- if $gateway.record.enabled }}
            - {name: recording, mountPath: /recording}
            {{- end }}
            {{- if $gateway.tlsSecret }}
            - {name: tls, mountPath: /etc/ostiary/tls, readOnly: true}
            {{- end }}
            {{- if $gateway.clientCaSecret }}
            - {name: client-ca, mountPath: /etc/ostiary/client-ca, readOnly: true}
            {{- end }}
            {{- with $gateway.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
        # It needs no probe: it replaces its own workers, and the front is not ready without them.
        - name: workers
          {{- include "ostiary.container" . | nindent 10 }}
          args:
            - worker
            - --socket-dir=/run/ostiary
            - --workers={{ $gateway.workers }}
          resources: {{ toJson $gateway.workerResources }}
          volumeMounts:
            - {name: sockets, mountPath: /run/ostiary}
      volumes:
        - {name: sockets, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 64Mi}}
        {{- with $gateway.record }}
        {{- if .enabled }}
        # Twice the recording's own bound, since a Pod that passes this limit is evicted.
        - {name: recording, emptyDir: {sizeLimit: {{ mul 2 (regexFind "^[0-9]+" .size) }}{{ regexFind ".i$" .size }}}}
        {{- end }}
        {{- end }}
        {{- with $gateway.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $gateway.clientCaSecret }}
        - {name: client-ca, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with $gateway.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "ostiary.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "ostiary.selector" $this | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "ostiary.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: {{ $gateway.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "ostiary.selector" $this | nindent 6 }}
{{- if $gateway.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "ostiary.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "ostiary.name" $this }}}
  minReplicas: {{ $gateway.replicas }}
  maxReplicas: {{ $gateway.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $gateway.autoscaling.cpuUtilization }}}
{{- end }}
