{{- /* The Kyverno controllers whose aggregated roles each component takes over. */ -}}
{{- $inherited := dict "gateway" (list "admission") "controller" (list "background" "reports") "cleanup" (list "cleanup") }}
{{- range $component := include "ostiary.hasController" . | eq "true" | ternary (list "gateway" "controller" "cleanup") (list "gateway") }}
{{- $this := list $ $component }}
{{- $values := get $.Values $component }}
{{- $role := printf "%s:%s" $.Release.Name $component }}
{{- $runs := ne $component "cleanup" }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (include "ostiary.account" $this) "namespace" $.Release.Namespace) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "ostiary.account" $this }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
  {{- $kept := and (eq $component "gateway") (not $.Values.gateway.shadow) | ternary (dict "helm.sh/resource-policy" "keep") dict }}
  {{- with merge $kept ($values.serviceAccount.annotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
rules:
{{- if $runs }}{{ include (print "ostiary.rules." $component) $ }}{{ end }}
{{- with $values.extraRules }}{{ toYaml . | nindent 0 }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}:aggregated
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.ostiary/aggregate-to-{{ $component }}: "true"}
    {{- range get $inherited $component }}
    - matchLabels: {rbac.kyverno.io/aggregate-to-{{ . }}-controller: "true"}
    - matchLabels:
        app.kubernetes.io/component: {{ . }}-controller
        app.kubernetes.io/instance: kyverno
        app.kubernetes.io/part-of: kyverno
      # Kyverno's own roles have these labels too, and its version besides.
      matchExpressions:
        - {key: app.kubernetes.io/version, operator: DoesNotExist}
    {{- end }}
{{- $bound := dict $role $role (print $role ":aggregated") (print $role ":aggregated") }}
{{- if and $runs $values.view }}{{ $_ := set $bound (print $role ":view") "view" }}{{ end }}
{{- range $binding, $granted := $bound }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $binding }}
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $granted }}}
subjects: {{ toJson $subjects }}
{{- end }}
{{- if $runs }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "ostiary.metadata" $this | nindent 2 }}
rules:
{{ include (printf "ostiary.rules.%s.local" $component) $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "ostiary.metadata" $this | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "ostiary.name" $this }}}
subjects: {{ toJson $subjects }}
{{- end }}
{{- end }}
---
# Whoever may view a namespace may read its reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}:view-reports
  labels:
    {{- include "ostiary.labels" (list . "controller") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [wgpolicyk8s.io, openreports.io]
    resources: [policyreports, clusterpolicyreports, reports, clusterreports]
    verbs: [get, list, watch]
