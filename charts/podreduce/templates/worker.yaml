{{- range include "podreduce.jobNamespaces" . | fromJsonArray }}
---
# What task pods run as. No Role is bound to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podreduce.metadata" (dict "root" $ "component" "worker" "namespace" .) | nindent 2 }}
  annotations: {{ toJson $.Values.worker.serviceAccountAnnotations }}
automountServiceAccountToken: false
{{- end }}
