{{- define "podreduce.settings" -}}
namespaces: {{ include "podreduce.jobNamespaces" . }}
namespace: {{ .Release.Namespace | quote }}
deployment: {{ include "podreduce.name" . }}-operator
serviceAccount: {{ include "podreduce.name" . }}-operator
workerImage: {{ include "podreduce.workerImage" . | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
workerServiceAccount: {{ include "podreduce.name" . }}-worker
allowedServiceAccounts: {{ toJson .Values.worker.allowedServiceAccounts }}
parallelism: {{ int .Values.worker.parallelism }}
resources: {{ toJson .Values.worker.resources }}
pod: {{ toJson .Values.worker.pod }}
ttlSecondsAfterFinished: {{ toJson .Values.worker.ttlSecondsAfterFinished }}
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
    value: {{ include "podreduce.settings" . | fromYaml | toJson | quote }}
{{- end }}

{{- define "podreduce.operatorPod" -}}
serviceAccountName: {{ include "podreduce.name" . }}-operator
{{ include "podreduce.podDefaults" . }}
{{- with .Values.operator.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
nodeSelector: {{ toJson .Values.operator.nodeSelector }}
tolerations: {{ toJson .Values.operator.tolerations }}
{{- end }}
