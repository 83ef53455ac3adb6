{{- if .Values.networkPolicy.enabled }}
{{- range include "podreduce.jobNamespaces" . | fromJsonArray }}
---
# Nothing needs to connect to a task.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podreduce.metadata" (dict "root" $ "component" "worker" "namespace" .) | nindent 2 }}
spec:
  podSelector:
    matchExpressions: [{key: podreduce.io/job-uid, operator: Exists}]
  policyTypes: [Ingress]
{{- end }}
{{- $operator := dict "root" . "component" "operator" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podreduce.metadata" $operator | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "podreduce.selector" $operator | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}] # its health and its metrics
{{- range include "podreduce.stores" . | fromJsonArray }}
{{- $store := dict "root" $ "component" .component "name" .name }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podreduce.metadata" $store | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "podreduce.selector" $store | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: s3}, {port: sync}]
      from:
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: {{ append .namespaces $.Release.Namespace | uniq | toJson }}
{{- end }}
{{- end }}
