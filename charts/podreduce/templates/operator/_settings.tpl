{{- define "podreduce.namespaceSettings" -}}
{{- $worker := .values.worker }}
{{- $pod := omit $worker.pod "securityContext" }}
{{- with merge dict ($pod.labels | default dict) .root.Values.commonLabels }}{{ $_ := set $pod "labels" . }}{{ end -}}
workerImage: {{ include "podreduce.workerImage" (dict "root" .root "worker" $worker) | quote }}
allowedServiceAccounts: {{ toJson $worker.allowedServiceAccounts }}
parallelism: {{ int $worker.parallelism }}
resources: {{ toJson $worker.resources }}
pod: {{ toJson $pod }}
securityContext: {{ $worker.pod.securityContext | default dict | toJson }}
ttlSecondsAfterFinished: {{ toJson $worker.ttlSecondsAfterFinished }}
hasStorageConfigMap: {{ not .values.s3.createSecret }}
{{- end }}

{{- define "podreduce.settings" -}}
{{- $perNamespace := dict }}
{{- range keys .Values.perNamespace }}
{{- $values := include "podreduce.valuesOf" (dict "root" $ "namespace" .) | fromJson }}
{{- $_ := set $perNamespace . (include "podreduce.namespaceSettings" (dict "root" $ "values" $values) | fromYaml) }}
{{- end -}}
{{ include "podreduce.namespaceSettings" (dict "root" . "values" .Values) }}
perNamespace: {{ toJson $perNamespace }}
namespaces: {{ include "podreduce.jobNamespaces" . | fromJsonArray | default (include "podreduce.listedNamespaces" . | fromJsonArray) | toJson }}
namespace: {{ .Release.Namespace | quote }}
deployment: {{ include "podreduce.name" . }}-operator
serviceAccount: {{ include "podreduce.name" . }}-operator
imagePullPolicy: {{ .Values.imagePullPolicy }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
workerServiceAccount: {{ include "podreduce.name" . }}-worker
isAutopilot: {{ .Capabilities.APIVersions.Has "auto.gke.io/v1" }}
fixesUser: {{ not (include "podreduce.isOpenShift" .) }}
kubernetesMinor: {{ regexFind "[0-9]+" .Capabilities.KubeVersion.Minor }}
port: 8080
logLevel: {{ .Values.operator.logLevel }}
{{- end }}

{{/* What the operator's container and the uninstall hook's have in common. */}}
{{- define "podreduce.operatorContainer" -}}
image: {{ include "podreduce.operatorImage" . | quote }}
{{ include "podreduce.containerDefaults" . }}
resources: {{ toJson .Values.operator.resources }}
env:
  - name: PODREDUCE_OPERATOR_SETTINGS
    {{- /* Kubernetes would take $(NAME) in a value for another variable. */}}
    value: {{ include "podreduce.settings" . | fromYaml | toJson | replace "$" "\\u0024" | quote }}
  {{- range .Values.operator.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "podreduce.operatorPod" -}}
serviceAccountName: {{ include "podreduce.name" . }}-operator
{{ include "podreduce.podDefaults" . }}
{{- with .Values.operator.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
nodeSelector: {{ toJson .Values.operator.nodeSelector }}
tolerations: {{ toJson .Values.operator.tolerations }}
affinity: {{ merge dict .Values.operator.affinity (include "podreduce.apartFromOtherReplicas" . | fromYaml) | toJson }}
{{- end }}

{{- define "podreduce.apartFromOtherReplicas" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            {{- include "podreduce.selector" (dict "root" . "component" "operator") | nindent 12 }}
{{- end }}
