{{- $uninstall := dict "root" . "component" "uninstall" -}}
# Stops the operator and takes its finalizer off every job, so that they can still be deleted.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podreduce.metadata" $uninstall | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{ include "podreduce.labels" (dict "root" . "component" "uninstall" "labels" .Values.operator.podLabels) }}
    spec:
      {{- include "podreduce.operatorPod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: uninstall
          command: [python, -m, podreduce_operator.uninstall]
          {{- include "podreduce.operatorContainer" . | nindent 10 }}
