{{- /* Not in crds/, which Helm never upgrades. Kept, since removing it would remove every job. */ -}}
{{- if .Values.crd.install }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- with .Values.commonLabels }}{{ $_ := set $keep.metadata "labels" . }}{{ end }}
{{ mergeOverwrite (.Files.Get "files/mapreducejobs.yaml" | fromYaml) $keep | toYaml }}
{{- end }}
