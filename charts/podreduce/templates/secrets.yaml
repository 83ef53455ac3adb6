{{- /* In one file, since a store's Secret and its namespaces' must share the generated keys. */ -}}
{{- $bundled := dict }}
{{- range include "podreduce.stores" . | fromJsonArray }}
{{- $kept := (lookup "v1" "Secret" $.Release.Namespace .name).data | default dict }}
{{- if and $.Values.store.accessKey (not .values.accessKey) (not $kept) }}
{{- fail (printf "Since store.accessKey is set, also set perNamespace.%s.store.accessKey and secretKey." (first .namespaces)) }}
{{- end }}
{{- $accessKey := coalesce .values.accessKey (get $kept "accessKey" | b64dec) (randAlphaNum 20) }}
{{- $secretKey := coalesce .values.secretKey (get $kept "secretKey" | b64dec) (randAlphaNum 40) }}
{{- $variables := dict
  "AWS_ACCESS_KEY_ID" $accessKey
  "AWS_SECRET_ACCESS_KEY" $secretKey
  "AWS_ENDPOINT_URL" (printf "http://%s.%s.svc:8333" .name $.Release.Namespace)
  "AWS_REGION" "us-east-1"
  "PODREDUCE_BUCKET" "podreduce"
  "PODREDUCE_SYNC_URL" (printf "http://%s.%s.svc:8334/" .name $.Release.Namespace)
  "PODREDUCE_STORE_POD" (printf "%s/%s-0" $.Release.Namespace .name) }}
{{- range .namespaces }}{{ $_ := set $bundled . $variables }}{{ end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "podreduce.metadata" (dict "root" $ "component" .component "name" .name) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # as the store's volume is
data:
  accessKey: {{ b64enc $accessKey | quote }}
  secretKey: {{ b64enc $secretKey | quote }}
  {{- with .sharedBy }}
  sharedBy: {{ toJson . | b64enc | quote }}
  {{- end }}
{{- end }}

{{- range include "podreduce.jobNamespaces" . | fromJsonArray }}
{{- $s3 := (include "podreduce.valuesOf" (dict "root" $ "namespace" .) | fromJson).s3 }}
{{- $variables := dict
  "AWS_ACCESS_KEY_ID" $s3.accessKey
  "AWS_SECRET_ACCESS_KEY" $s3.secretKey
  "AWS_ENDPOINT_URL" $s3.endpoint
  "PODREDUCE_BUCKET" $s3.bucket
  "PODREDUCE_CA_PEM" $s3.caPem
  "PODREDUCE_KMS_KEY_ID" $s3.kmsKeyId
  "PODREDUCE_REQUESTER_PAYS" (ternary "true" "" $s3.requesterPays)
  "PODREDUCE_PUBLIC_BUCKETS" (join "," $s3.publicBuckets) }}
{{- if $s3.createSecret }}
{{- $variables = mergeOverwrite $variables (dict "AWS_REGION" $s3.region) (get $bundled . | default dict) }}
{{- else if ne $s3.region "us-east-1" }}
{{- /* Under this name, a region in the team's own Secret wins, whichever name it has there. */}}
{{- $_ := set $variables "AWS_DEFAULT_REGION" $s3.region }}
{{- end }}
---
# Where each team makes the Secret, a ConfigMap has the settings that the Secret leaves out.
apiVersion: v1
kind: {{ ternary "Secret" "ConfigMap" $s3.createSecret }}
metadata:
  {{- include "podreduce.metadata" (dict "root" $ "component" "worker" "name" "podreduce-storage" "namespace" .) | nindent 2 }}
data:
  {{- range $name, $value := $variables }}
  {{- if $value }}
  {{ $name }}: {{ ternary (b64enc $value) $value $s3.createSecret | toJson }}
  {{- end }}
  {{- end }}
{{- end }}
