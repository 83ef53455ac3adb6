{{- /* Refuses values that contradict each other. It renders nothing. */ -}}

{{- define "podreduce.amount" }}
{{- $units := dict "" 1 "n" 1e-9 "u" 1e-6 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18
  "Ki" 0x400 "Mi" 0x100000 "Gi" 0x40000000 "Ti" 0x10000000000 "Pi" 0x4000000000000 "Ei" 0x1000000000000000 }}
{{- $unit := regexFind "[a-zA-Z]+$" (toString .) }}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit) }}
{{- end }}

{{- define "podreduce.checkResources" }}
{{- $limits := merge dict (.resources.limits | default dict) (.defaultLimits | default dict) }}
{{- range $name, $request := .resources.requests }}
{{- $limit := get $limits $name }}
{{- if and $limit (gt (include "podreduce.amount" $request | float64) (include "podreduce.amount" $limit | float64)) }}
{{- fail (printf "%s.resources.requests.%s (%v) is above %s.resources.limits.%s (%v): raise the limit too." $.path $name $request $.path $name $limit) }}
{{- end }}
{{- end }}
{{- if and (hasKey $limits "memory") (lt (include "podreduce.amount" $limits.memory | float64) 67108864.0) }}
{{- fail (printf "%s.resources.limits.memory (%v) is too small: the least is 64Mi." .path $limits.memory) }}
{{- end }}
{{- end }}

{{- /* The values of the whole chart, or of one namespace, whose names begin with `.prefix`. */}}
{{- define "podreduce.checkValues" }}
{{- $s3 := .values.s3 }}
{{- $worker := .values.worker }}
{{- if and (not $s3.bucket) (or $s3.endpoint $s3.accessKey $s3.secretKey $s3.caPem $s3.kmsKeyId $s3.requesterPays (not $s3.createSecret)) }}
{{- fail (printf "The s3 settings are for an outside store: set %ss3.bucket too, or leave them out to use the bundled store." .prefix) }}
{{- end }}
{{- range $section := list "s3" "store" }}
{{- $keys := index $.values $section }}
{{- if ne (empty $keys.accessKey) (empty $keys.secretKey) }}
{{- fail (printf "Set both %s%s.accessKey and %s%s.secretKey, or neither." $.prefix $section $.prefix $section) }}
{{- end }}
{{- end }}
{{- if and $s3.accessKey (not $s3.createSecret) }}
{{- fail (printf "With %ss3.createSecret=false, s3.accessKey would not be used: put the keys in your own Secret." .prefix) }}
{{- end }}
{{- if contains "PRIVATE KEY" $s3.caPem }}
{{- fail (printf "%ss3.caPem holds a private key, which every job could read: give the certificate alone." .prefix) }}
{{- end }}
{{- $operator := print (include "podreduce.name" .root) "-operator" }}
{{- if has $operator (append $worker.allowedServiceAccounts $worker.pod.serviceAccountName) }}
{{- fail (printf "%sworker.allowedServiceAccounts cannot hold %s: that is the operator's account." .prefix $operator) }}
{{- end }}
{{- include "podreduce.checkResources" (dict "path" (print .prefix "worker") "resources" $worker.resources "defaultLimits" (dict "memory" "512Mi")) }}
{{- include "podreduce.checkResources" (dict "path" (print .prefix "store") "resources" .values.store.resources) }}
{{- end }}

{{- include "podreduce.checkResources" (dict "path" "operator" "resources" .Values.operator.resources) }}
{{- if ne (empty .Values.store.accessKey) (empty .Values.store.secretKey) }}
{{- fail "Set both store.accessKey and store.secretKey, or neither." }}
{{- end }}
{{- $listed := include "podreduce.listedNamespaces" . | fromJsonArray }}
{{- range concat (keys .Values.perNamespace) (.Values.store.sharedBy | default list) }}
{{- if not (has . $listed) }}
{{- fail (printf "perNamespace or store.sharedBy names %s, which is not in jobNamespaces." .) }}
{{- end }}
{{- end }}
{{- $sharedBy := include "podreduce.sharedBy" . | fromJsonArray }}
{{- range $listed }}
{{- $own := get $.Values.perNamespace . }}
{{- if and $own $own.store (has . $sharedBy) }}
{{- fail (printf "perNamespace.%s.store would not be used, since that namespace has the main store: set `store` itself, or see store.sharedBy." .) }}
{{- end }}
{{- $values := include "podreduce.valuesOf" (dict "root" $ "namespace" .) | fromJson }}
{{- include "podreduce.checkValues" (dict "root" $ "values" $values "prefix" (ternary "" (printf "perNamespace.%s." .) (empty $own))) }}
{{- end }}
