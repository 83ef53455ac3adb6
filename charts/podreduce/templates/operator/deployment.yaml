{{- $operator := dict "root" . "component" "operator" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podreduce.metadata" $operator | nindent 2 }}
spec:
  replicas: {{ int .Values.operator.replicas }}
  # An operator that cannot start leaves the old one running. Two at once are safe.
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels:
      {{- include "podreduce.selector" $operator | nindent 6 }}
  template:
    metadata:
      labels: {{ include "podreduce.labels" (dict "root" . "component" "operator" "labels" .Values.operator.podLabels) }}
      annotations: {{ toJson .Values.operator.podAnnotations }}
    spec:
      {{- include "podreduce.operatorPod" . | nindent 6 }}
      terminationGracePeriodSeconds: 10
      containers:
        - name: operator
          command: [python, -m, podreduce_operator]
          {{- include "podreduce.operatorContainer" . | nindent 10 }}
          ports:
            - {name: http, containerPort: 8080}
          # /healthz fails when a reconcile loop is stuck. A restart loses nothing.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
