{{- define "podreduce.viewerRules" -}}
- apiGroups: [podreduce.io]
  resources: [mapreducejobs]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}

{{- range include "podreduce.jobNamespaces" . | fromJsonArray }}
{{- $values := include "podreduce.valuesOf" (dict "root" $ "namespace" .) | fromJson }}
{{- $viewer := dict "root" $ "component" "viewer" "namespace" . "subjects" $values.viewers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podreduce.metadata" $viewer | nindent 2 }}
rules:
  {{- include "podreduce.viewerRules" $ | nindent 2 }}
{{- include "podreduce.binding" $viewer }}
{{- $submitter := dict "root" $ "component" "submitter" "namespace" . "subjects" $values.submitters }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podreduce.metadata" $submitter | nindent 2 }}
rules:
  {{- include "podreduce.viewerRules" $ | nindent 2 }}
  - apiGroups: [podreduce.io]
    resources: [mapreducejobs]
    verbs: [create, update, patch, delete]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    resourceNames: [podreduce-storage]
    verbs: [get]
{{- include "podreduce.binding" $submitter }}
{{- end }}

{{- /* Whoever has `edit` can make any pod in that namespace, so making jobs grants nothing more. */}}
{{- if and .Values.crd.install .Values.crd.aggregateRoles }}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
{{- $labels := dict (print "rbac.authorization.k8s.io/aggregate-to-" $role) "true" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "podreduce.name" $ }}-{{ $role }}
  labels: {{ include "podreduce.labels" (dict "root" $ "component" $role "labels" $labels) }}
rules:
  - apiGroups: [podreduce.io]
    resources: [mapreducejobs]
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
