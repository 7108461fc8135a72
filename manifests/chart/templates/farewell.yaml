{{- if not .Values.gateway.shadow }}
{{- $this := list . "gateway" }}
# This and the gateway's account outlive an uninstall, so that the last replicas can mark every policy as not ready.
# A hook could do that too, but would hold up the uninstall of a release whose Pods cannot start.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}:farewell
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
rules:
{{- range (.Files.Get "files/kinds.yaml" | fromYaml).families }}
{{- if not (or .report .statusless) }}
- apiGroups: [{{ .group }}]
  resources: [{{ range .kinds }}{{ .plural }}/status, {{ end }}]
  verbs: [get, patch]
{{- end }}
{{- end }}
- apiGroups: [constraints.gatekeeper.sh, expansion.gatekeeper.sh, externaldata.gatekeeper.sh]
  resources: ["*/status"]
  verbs: [get, patch]
# To tell an uninstall from a restart.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: ["{{ .Release.Name }}:gateway"]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}:farewell
  labels: {{- include "ostiary.labels" $this | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ .Release.Name }}:farewell"}
subjects:
  - {kind: ServiceAccount, name: {{ include "ostiary.account" $this | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
