{{/* The start of every name. It leaves room for a suffix, and for what Kubernetes adds to that. */}}
{{- define "podreduce.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-podreduce") (contains "podreduce" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 42 | trimSuffix "-" -}}
{{- end }}

{{- define "podreduce.selector" -}}
app.kubernetes.io/name: podreduce
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* Name, namespace (by default the release's) and labels of one component's resource. */}}
{{- define "podreduce.metadata" -}}
name: {{ .name | default (print (include "podreduce.name" .root) "-" .component) }}
namespace: {{ .namespace | default .root.Release.Namespace | quote }}
labels: {{ include "podreduce.labels" . }}
{{- end }}

{{/* A component's labels. Those that selectors use win over `.labels` and `commonLabels`. */}}
{{- define "podreduce.labels" -}}
{{- $release := dict
  "app.kubernetes.io/version" .root.Chart.AppVersion
  "app.kubernetes.io/managed-by" .root.Release.Service -}}
{{ merge (include "podreduce.selector" . | fromYaml) $release (.labels | default dict) .root.Values.commonLabels | toJson }}
{{- end }}

{{- define "podreduce.operatorImage" -}}
{{ .Values.operator.image.repository }}:{{ .Values.operator.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "podreduce.workerImage" -}}
{{ .worker.image.repository }}:{{ .worker.image.tag | default .root.Chart.AppVersion }}
{{- end }}

{{/* OpenShift refuses a pod whose user ID is not from its namespace's own range. */}}
{{- define "podreduce.isOpenShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}

{{/* What every pod's spec has. With the next, it meets the `restricted` Pod Security level. */}}
{{- define "podreduce.podDefaults" -}}
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  {{- if not (include "podreduce.isOpenShift" .) }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "podreduce.containerDefaults" -}}
imagePullPolicy: {{ .Values.imagePullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Binds the Role named after a component to some subjects, if there are any. */}}
{{- define "podreduce.binding" -}}
{{- if .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podreduce.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ .name | default (print (include "podreduce.name" .root) "-" .component) }}
subjects: {{ toJson .subjects }}
{{- end }}
{{- end }}
