{{- define "podreduce.listedNamespaces" -}}
{{ .Values.jobNamespaces | default (list .Release.Namespace) | toJson }}
{{- end }}

{{/*
The listed namespaces that exist, so that a deleted one does not block an upgrade.
With no cluster to ask, as in `helm template`, none is found, and all count.
*/}}
{{- define "podreduce.jobNamespaces" -}}
{{- $listed := include "podreduce.listedNamespaces" . | fromJsonArray }}
{{- $found := list }}
{{- range $listed }}
{{- if eq (dig "status" "phase" "" (lookup "v1" "Namespace" "" .)) "Active" }}
{{- $found = append $found . }}
{{- end }}
{{- end }}
{{- $isConnected := or $found (lookup "v1" "Namespace" "" .Release.Namespace) }}
{{- ternary $found $listed (not (empty $isConnected)) | toJson }}
{{- end }}

{{/* The values of one namespace: the chart's, overridden by those in `perNamespace`. */}}
{{- define "podreduce.valuesOf" -}}
{{- $values := pick .root.Values "submitters" "viewers" "worker" "s3" "store" | deepCopy }}
{{- $_ := set $values "store" (omit $values.store "accessKey" "secretKey") }}
{{- mergeOverwrite $values (get .root.Values.perNamespace .namespace | default dict | deepCopy) | toJson }}
{{- end }}
