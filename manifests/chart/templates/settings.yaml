{{- /* `config` takes the ConfigMap's own text, or the lists and maps of Kyverno's chart. */ -}}
{{- $config := .Values.config | default dict }}
{{- $filters := $config.resourceFilters | default "" }}
{{- $filters = kindIs "slice" $filters | ternary (join " " $filters) $filters }}
{{- range $config.resourceFiltersExcludeNamespaces }}
{{- $filters = regexReplaceAll (printf `\[[^\[\],]*, *%s *,[^\[\]]*\] ?` (regexQuoteMeta .)) $filters "" }}
{{- end }}
{{- range $config.resourceFiltersExclude }}
{{- $filters = replace . "" $filters }}
{{- end }}
{{- range $config.resourceFiltersIncludeNamespaces }}
{{- $filters = printf "%s [*/*,%s,*]" $filters . }}
{{- end }}
{{- range $config.resourceFiltersInclude }}
{{- $filters = print $filters " " . }}
{{- end }}
{{- with regexFind `\[[^\[\]]*\{\{[^\[\]]*\]` $filters }}
{{- fail (printf "config.resourceFilters: %s holds a template of Kyverno's chart; write the name out, or drop the entry" .) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "ostiary.metadata" (list . "gateway") | nindent 2 }}
data:
  resourceFilters: {{ trim $filters | quote }}
  {{- range $key, $value := $config }}
  {{- if or (kindIs "invalid" $value) (regexMatch "^resourceFilters((Include|Exclude)(Namespaces)?)?$" $key) }}
  {{- else if kindIs "string" $value }}
  {{ quote $key }}: {{ quote $value }}
  {{- else if and (hasPrefix "exclude" $key) (kindIs "slice" $value) }}
  {{ quote $key }}: {{ join "," $value | quote }}
  {{- else }}
  {{ quote $key }}: {{ toJson $value | quote }}
  {{- end }}
  {{- end }}
