{{- if .Values.serviceMonitor.enabled }}
{{- $operator := dict "root" . "component" "operator" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "podreduce.metadata" $operator | nindent 2 }}
spec:
  selector:
    {{- include "podreduce.selector" $operator | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "podreduce.metadata" (dict "root" . "component" "operator" "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "podreduce.selector" $operator | nindent 6 }}
  endpoints:
    # With honorLabels, `namespace` is the job's, and not the operator's.
    - {port: http, path: /metrics, honorLabels: true, interval: {{ .Values.serviceMonitor.interval | quote }}}
{{- end }}
