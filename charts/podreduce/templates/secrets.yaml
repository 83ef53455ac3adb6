{{- /* In one file, since the store's Secret and the jobs' must share the generated keys. */ -}}
{{- $store := print (include "podreduce.name" .) "-store" }}
{{- $s3 := .Values.s3 }}
{{- $variables := dict
  "AWS_ACCESS_KEY_ID" $s3.accessKey
  "AWS_SECRET_ACCESS_KEY" $s3.secretKey
  "AWS_ENDPOINT_URL" $s3.endpoint
  "AWS_REGION" $s3.region
  "PODREDUCE_BUCKET" $s3.bucket
  "PODREDUCE_CA_PEM" $s3.caPem }}

{{- if not $s3.bucket }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $store).data | default dict }}
{{- $accessKey := coalesce .Values.store.accessKey (get $kept "accessKey" | b64dec) (randAlphaNum 20) }}
{{- $secretKey := coalesce .Values.store.secretKey (get $kept "secretKey" | b64dec) (randAlphaNum 40) }}
{{- $variables = dict
  "AWS_ACCESS_KEY_ID" $accessKey
  "AWS_SECRET_ACCESS_KEY" $secretKey
  "AWS_ENDPOINT_URL" (printf "http://%s.%s.svc:8333" $store .Release.Namespace)
  "AWS_REGION" "us-east-1"
  "PODREDUCE_BUCKET" "podreduce"
  "PODREDUCE_SYNC_URL" (printf "http://%s.%s.svc:8334/" $store .Release.Namespace)
  "PODREDUCE_STORE_POD" (printf "%s/%s-0" .Release.Namespace $store) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "podreduce.metadata" (dict "root" . "component" "store") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # as the store's volume is
data:
  accessKey: {{ b64enc $accessKey | quote }}
  secretKey: {{ b64enc $secretKey | quote }}
{{- end }}

{{- $variables = merge $variables (dict
  "PODREDUCE_KMS_KEY_ID" $s3.kmsKeyId
  "PODREDUCE_REQUESTER_PAYS" (ternary "true" "" $s3.requesterPays)
  "PODREDUCE_PUBLIC_BUCKETS" (join "," $s3.publicBuckets)) }}
{{- if $s3.createSecret }}
{{- range include "podreduce.jobNamespaces" . | fromJsonArray }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "podreduce.metadata" (dict "root" $ "component" "worker" "name" "podreduce-storage" "namespace" .) | nindent 2 }}
data:
  {{- range $name, $value := $variables }}
  {{- if $value }}
  {{ $name }}: {{ b64enc $value | quote }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
