{{- $images := list }}
{{- range include "podreduce.stores" . | fromJsonArray }}
{{- $images = append $images (print .values.image.repository ":" .values.image.tag) | uniq }}
{{- end }}
{{- if $images }}
{{- $check := dict "root" . "component" "image-check" }}
# A store's old pod ends before its new one starts, so an upgrade first tries the new pod's images.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podreduce.metadata" $check | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{ include "podreduce.labels" (dict "root" . "component" "image-check" "labels" .Values.operator.podLabels) }}
    spec:
      {{- include "podreduce.podDefaults" . | nindent 6 }}
      automountServiceAccountToken: false
      nodeSelector: {{ toJson .Values.operator.nodeSelector }}
      tolerations: {{ toJson .Values.operator.tolerations }}
      restartPolicy: Never
      containers:
        - name: operator
          image: {{ include "podreduce.operatorImage" . | quote }}
          {{- include "podreduce.containerDefaults" . | nindent 10 }}
          resources: {requests: {cpu: 5m, memory: 24Mi}, limits: {memory: 64Mi}}
          command: [python, --version]
        {{- range $index, $image := $images }}
        - name: store-{{ $index }}
          image: {{ quote $image }}
          {{- include "podreduce.containerDefaults" $ | nindent 10 }}
          resources: {requests: {cpu: 5m, memory: 24Mi}, limits: {memory: 256Mi}}
          command: [weed, version]
        {{- end }}
{{- end }}
