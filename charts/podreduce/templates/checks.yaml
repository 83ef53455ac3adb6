{{- /* Refuses values that contradict each other. It renders nothing. */ -}}
{{- $s3 := .Values.s3 }}
{{- if and (not $s3.bucket) (or $s3.endpoint $s3.accessKey $s3.secretKey $s3.caPem $s3.kmsKeyId $s3.requesterPays (not $s3.createSecret)) }}
{{- fail "The s3 settings are for an outside store: set s3.bucket too, or leave them out to use the bundled store." }}
{{- end }}
{{- range $section := list "s3" "store" }}
{{- $values := index $.Values $section }}
{{- if ne (empty $values.accessKey) (empty $values.secretKey) }}
{{- fail (printf "Set both %s.accessKey and %s.secretKey, or neither." $section $section) }}
{{- end }}
{{- end }}
{{- if contains "PRIVATE KEY" $s3.caPem }}
{{- fail "s3.caPem holds a private key, which every job could read: give the certificate alone." }}
{{- end }}
{{- $operator := print (include "podreduce.name" .) "-operator" }}
{{- if has $operator (append .Values.worker.allowedServiceAccounts .Values.worker.pod.serviceAccountName) }}
{{- fail (printf "worker.allowedServiceAccounts cannot hold %s: that is the operator's account." $operator) }}
{{- end }}
