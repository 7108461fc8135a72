{{- /*
Another engine's CRDs must never be replaced. `helm install` can look each one up. Argo CD cannot, but says which
APIs the cluster serves. A plain `helm template` knows nothing, so it has to be told.
*/}}
{{- $apis := .Capabilities.APIVersions }}
{{- if and (eq (toString .Values.crds.install) "auto") (not ($apis.Has "apps/v1/Deployment")) }}
# No CRDs: rendered without a cluster, they might replace Kyverno's or Gatekeeper's.
# If the cluster has neither engine's, add --set crds.install=true.
{{- else if .Values.crds.install }}
{{- /* Only the engines themselves have these APIs. */}}
{{- $hasKyverno := or ($apis.Has "kyverno.io/v2/UpdateRequest") ($apis.Has "kyverno.io/v1beta1/UpdateRequest") }}
{{- $hasGatekeeper := $apis.Has "status.gatekeeper.sh/v1beta1" }}
{{- $canLookUp := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" ($hasKyverno | ternary "updaterequests.kyverno.io" "constraintpodstatuses.status.gatekeeper.sh") }}
{{- $specs := .Files.Get "files/specs.yaml" | fromYaml }}
{{- range $family := (.Files.Get "files/kinds.yaml" | fromYaml).families }}
{{- range $kind := .kinds }}
{{- $name := printf "%s.%s" .plural $family.group }}
{{- /* A CRD that is there already and is not this release's, such as Kyverno's, is left alone. */}}
{{- $present := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $owner := dig "metadata" "annotations" dict $present }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- $mayBeTheirs := and (not $canLookUp) (empty $family.gatekeeper | ternary $hasKyverno $hasGatekeeper) }}
{{- if and (or (not $present) $ours) (not $mayBeTheirs) (or $.Values.gatekeeper.enabled (not $family.gatekeeper)) }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: ostiary
  annotations:
    # Deleting a CRD would delete users' policies with it.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: {{ $family.group }}
  scope: {{ .scope }}
  names:
    kind: {{ .kind }}
    plural: {{ .plural }}
    {{- with .short }}
    shortNames: [{{ . }}]
    {{- end }}
    {{- if and .short (not $family.report) }}
    categories: [kyverno]
    {{- end }}
  versions:
    {{- range .versions }}
    - name: {{ . }}
      served: true
      storage: {{ eq . $family.storage }}
      {{- if not (or $family.report $family.statusless) }}
      subresources: {status: {}}
      {{- end }}
      {{- with $family.columns }}
      additionalPrinterColumns:
        {{- range . }}
        - {name: {{ index . 0 }}, type: {{ index . 1 }}, jsonPath: {{ index . 2 | quote }}, priority: {{ sub (len .) 3 }}}
        {{- end }}
      {{- end }}
      schema:
        openAPIV3Schema:
          type: object
          {{- if $family.report }}
          x-kubernetes-preserve-unknown-fields: true
          {{- else }}
          {{- $spec := index $specs $family.group $kind.kind . }}
          description: {{ quote $spec.description }}
          required: [spec]
          properties:
            spec: {{ toJson $spec }}
            {{- if not $family.statusless }}
            status: {description: Written by Ostiary., type: object, x-kubernetes-preserve-unknown-fields: true}
            {{- end }}
          {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
