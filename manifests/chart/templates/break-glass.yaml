# What `ostiary break-glass` needs. Nobody is bound to it: whoever is can turn any policy off.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}:break-glass
  labels: {{- include "ostiary.labels" (list . "gateway") | nindent 4 }}
rules:
{{- include "ostiary.rules.policies" . }}
- apiGroups: [constraints.gatekeeper.sh]
  resources: ["*"]
  verbs: [list]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ .Release.Name }}-resources, {{ .Release.Name }}-policies]
  verbs: [get, update, patch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ .Release.Name }}]
  verbs: [get]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# To tell, as the leader does, which audits the controller's scan can take over.
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
