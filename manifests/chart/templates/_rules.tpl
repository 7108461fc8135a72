{{- /* What each component needs: across the cluster, and in its own namespace. */ -}}

{{- define "ostiary.rules.policies" -}}
{{- range (.Files.Get "files/kinds.yaml" | fromYaml).families }}
{{- if not .report }}
- apiGroups: [{{ .group }}]
  resources: [{{ range .kinds }}{{ .plural }}, {{ end }}]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- end -}}

{{- /* Policies, and what is needed to match them and to check their permissions. */ -}}
{{- define "ostiary.rules.evaluation" -}}
{{- include "ostiary.rules.policies" . }}
- apiGroups: [constraints.gatekeeper.sh]
  resources: ["*"]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces, configmaps]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings, clusterrolebindings]
  verbs: [get, list, watch]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end -}}

{{- define "ostiary.rules.gateway" -}}
{{- include "ostiary.rules.evaluation" . }}
{{- if not .Values.gateway.shadow }}
{{- range (.Files.Get "files/kinds.yaml" | fromYaml).families }}
{{- if not (or .report .statusless) }}
- apiGroups: [{{ .group }}]
  resources: [{{ range .kinds }}{{ .plural }}/status, {{ end }}]
  verbs: [patch]
{{- end }}
{{- end }}
- apiGroups: [constraints.gatekeeper.sh]
  resources: ["*/status"]
  verbs: [patch]
# To count the violators of a policy that is switched to Deny.
- apiGroups: [wgpolicyk8s.io, openreports.io]
  resources: [policyreports, clusterpolicyreports, reports, clusterreports]
  verbs: [list]
{{- if .Values.gatekeeper.enabled }}
# Each ConstraintTemplate defines a CRD, and RBAC cannot name those by their group.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [create, patch]
{{- end }}
{{- end }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ .Release.Name }}-resources, {{ .Release.Name }}-policies]
  verbs: [get, list, watch, create, update, patch]
# This role owns the webhook configurations, so that they go when it does.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: ["{{ .Release.Name }}:gateway"]
  verbs: [get]
{{- end -}}

{{- define "ostiary.rules.images" -}}
{{- with .Values.imageSecrets -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ toJson . }}
  verbs: [get]
{{- end }}
{{- end -}}

{{- define "ostiary.rules.gateway.local" -}}
{{ include "ostiary.rules.images" . }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Release.Name }}-handover]
  verbs: [get, list, watch]
{{- if not .Values.gateway.tlsSecret }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Release.Name }}-tls]
  verbs: [get, list, watch, update]
{{- end }}
{{- end -}}

{{- define "ostiary.rules.controller" -}}
{{- include "ostiary.rules.evaluation" . }}
# To tell a kind that has no CRD from one whose CRD was just deleted.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [get]
- apiGroups: [kyverno.io]
  resources: [cleanuppolicies/status, clustercleanuppolicies/status]
  verbs: [patch]
- apiGroups: [policies.kyverno.io]
  resources: [deletingpolicies/status, namespaceddeletingpolicies/status]
  verbs: [patch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
  verbs: [get, list, watch]
# It holds the lifts of `ostiary break-glass`.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ .Release.Name }}-resources]
  verbs: [list, watch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, clusterroles]
  verbs: [get, list, watch]
- apiGroups: ["", events.k8s.io]
  resources: [events]
  verbs: [create, update, patch]
- apiGroups: [constraints.gatekeeper.sh]
  resources: ["*/status"]
  verbs: [patch]
- apiGroups: [wgpolicyk8s.io, openreports.io]
  resources: [policyreports, clusterpolicyreports, reports, clusterreports]
  verbs: [get, list, watch, create, update, patch, delete]
{{- if .Values.controller.generateDefaults }}
- apiGroups: [""]
  resources: [configmaps, resourcequotas, limitranges]
  verbs: [create, update, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies, ingresses, ingressclasses]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [create, update, patch, delete]
{{- end }}
{{- end -}}

{{- define "ostiary.rules.controller.local" -}}
{{ include "ostiary.rules.images" . }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update, patch]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Release.Name }}-handover]
  verbs: [get, update]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [{{ include "ostiary.account" (list . "cleanup") }}]
  verbs: [impersonate]
{{- if .Values.dashboard.enabled }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- end }}
{{- end -}}
