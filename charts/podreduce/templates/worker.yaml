{{- range include "podreduce.jobNamespaces" . | fromJsonArray }}
{{- $values := include "podreduce.valuesOf" (dict "root" $ "namespace" .) | fromJson }}
---
# What task pods run as. No Role is bound to it.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podreduce.metadata" (dict "root" $ "component" "worker" "namespace" .) | nindent 2 }}
  annotations: {{ toJson $values.worker.serviceAccountAnnotations }}
automountServiceAccountToken: false
{{- end }}
