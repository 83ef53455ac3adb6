{{- $name := print (include "podreduce.name" .) "-operator" }}
{{- $account := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podreduce.metadata" (dict "root" . "component" "operator") | nindent 2 }}
{{- range include "podreduce.jobNamespaces" . | fromJsonArray }}
{{- $operator := dict "root" $ "component" "operator" "namespace" . "subjects" $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podreduce.metadata" $operator | nindent 2 }}
rules:
  - apiGroups: [podreduce.io]
    resources: [mapreducejobs]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [podreduce.io]
    resources: [mapreducejobs/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  # In a Role this shows only its own namespace, whose deletion no finalizer may hold up.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
{{- include "podreduce.binding" $operator }}
{{- end }}
{{- $uninstall := dict "root" . "component" "uninstall" "subjects" $account }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podreduce.metadata" $uninstall | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [{{ $name }}]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
{{- include "podreduce.binding" $uninstall }}
