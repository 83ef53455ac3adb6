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
  {{- $metadata := include "podreduce.metadata" $operator | fromYaml }}
  {{- merge $metadata (dict "labels" .Values.serviceMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "podreduce.selector" $operator | nindent 6 }}
  endpoints:
    - {port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval | quote }}}
{{- end }}
