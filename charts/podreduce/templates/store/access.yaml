{{- range include "podreduce.stores" . | fromJsonArray }}
{{- $submitters := list }}
{{- range .namespaces }}
{{- $submitters = concat $submitters (include "podreduce.valuesOf" (dict "root" $ "namespace" .) | fromJson).submitters }}
{{- end }}
{{- $access := dict "root" $ "component" "store-access" "name" (print .name "-access") "subjects" (uniq $submitters) }}
---
# Lets the `podreduce` command reach this store from outside the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podreduce.metadata" $access | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [{{ .name }}-0]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    resourceNames: [{{ .name }}-0]
    verbs: [get, create]
{{- include "podreduce.binding" $access }}
{{- end }}
