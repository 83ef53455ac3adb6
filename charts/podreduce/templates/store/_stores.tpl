{{/*
Each namespace has a bundled store of its own, since one SeaweedFS does not keep its users apart:
a copy is not checked against its source, and whoever may port-forward to the pod has all its data.
The main store, which has no namespace in its name, is for an install with one namespace.
*/}}

{{/* A StatefulSet's name may have 52 characters. */}}
{{- define "podreduce.ownStoreName" -}}
{{- $name := printf "%s-store-%s" (include "podreduce.name" .root) .namespace }}
{{- if gt (len $name) 52 }}
{{- $name = printf "%s-%s" (trunc 43 $name | trimSuffix "-") (sha256sum $name | trunc 8) }}
{{- end }}
{{- $name }}
{{- end }}

{{/* The namespaces of the main store. Its Secret records them, so that none loses its data. */}}
{{- define "podreduce.sharedBy" -}}
{{- $listed := include "podreduce.listedNamespaces" . | fromJsonArray }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (print (include "podreduce.name" .) "-store")).data }}
{{- $sharedBy := list }}
{{- if kindIs "slice" .Values.store.sharedBy }}
  {{- $sharedBy = .Values.store.sharedBy }}
{{- else if and $kept (hasKey $kept "sharedBy") }}
  {{- $sharedBy = b64dec $kept.sharedBy | fromJsonArray }}
{{- else if $kept }}
  {{- /* Before 0.3.0, every namespace had its keys. */}}
  {{- range $listed }}
    {{- if lookup "v1" "Secret" . "podreduce-storage" }}{{ $sharedBy = append $sharedBy . }}{{ end }}
  {{- end }}
  {{- $sharedBy = $sharedBy | default $listed }}
{{- else if eq (len $listed) 1 }}
  {{- $own := include "podreduce.ownStoreName" (dict "root" . "namespace" (first $listed)) }}
  {{- if not (lookup "v1" "Secret" .Release.Namespace $own) }}{{ $sharedBy = $listed }}{{ end }}
{{- else if .Values.store.accessKey }}
  {{- fail "With store.accessKey and several jobNamespaces, set store.sharedBy to the namespaces that use those keys. List every namespace that has data in the bundled store already. The others get stores of their own." }}
{{- end }}
{{- toJson $sharedBy }}
{{- end }}

{{/* The bundled stores that are in use: each one's name, component, namespaces and values. */}}
{{- define "podreduce.stores" -}}
{{- $sharedBy := include "podreduce.sharedBy" . | fromJsonArray }}
{{- $stores := list }}
{{- $sharing := list }}
{{- range include "podreduce.jobNamespaces" . | fromJsonArray }}
  {{- $place := dict "root" $ "namespace" . }}
  {{- $values := include "podreduce.valuesOf" $place | fromJson }}
  {{- if $values.s3.bucket }}
  {{- else if has . $sharedBy }}
    {{- $sharing = append $sharing . }}
  {{- else }}
    {{- $name := include "podreduce.ownStoreName" $place }}
    {{- $stores = append $stores (dict "name" $name "component" $name "namespaces" (list .) "values" $values.store) }}
  {{- end }}
{{- end }}
{{- if $sharing }}
  {{- $name := print (include "podreduce.name" .) "-store" }}
  {{- $stores = prepend $stores (dict "name" $name "component" "store" "namespaces" $sharing "values" .Values.store "sharedBy" $sharedBy) }}
{{- end }}
{{- toJson $stores }}
{{- end }}
