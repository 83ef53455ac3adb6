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
{{- $viewer := dict "root" $ "component" "viewer" "namespace" . "subjects" $.Values.viewers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podreduce.metadata" $viewer | nindent 2 }}
rules:
  {{- include "podreduce.viewerRules" $ | nindent 2 }}
{{- include "podreduce.binding" $viewer }}
{{- $submitter := dict "root" $ "component" "submitter" "namespace" . "subjects" $.Values.submitters }}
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
    resources: [secrets]
    resourceNames: [podreduce-storage]
    verbs: [get]
{{- include "podreduce.binding" $submitter }}
{{- end }}

{{- if not .Values.s3.bucket }}
{{- $tunnel := dict "root" . "component" "store-access" "subjects" .Values.submitters }}
---
# Lets the `podreduce` command reach the bundled store from outside the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "podreduce.metadata" $tunnel | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [{{ include "podreduce.name" . }}-store-0]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    resourceNames: [{{ include "podreduce.name" . }}-store-0]
    verbs: [get, create]
{{- include "podreduce.binding" $tunnel }}
{{- end }}
