{{- $name := include "podreduce.name" . }}
{{- $namespace := include "podreduce.jobNamespaces" . | fromJsonArray | first }}
{{- if $namespace }}
{{- $worker := (include "podreduce.valuesOf" (dict "root" . "namespace" $namespace) | fromJson).worker }}
{{- $test := dict "root" . "component" "test" }}
# `helm test` submits a tiny job with a submitter's rights, and checks its output. The account and
# its binding are not hooks, because `helm test --logs` takes every hook for a pod.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podreduce.metadata" $test | nindent 2 }}
  annotations: {{ toJson $worker.serviceAccountAnnotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "podreduce.metadata" (dict "root" . "component" "test" "namespace" $namespace) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-submitter}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-test, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "podreduce.metadata" $test | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "podreduce.podDefaults" . | nindent 2 }}
  serviceAccountName: {{ $name }}-test
  restartPolicy: Never
  containers:
    - name: submit
      image: {{ include "podreduce.workerImage" (dict "root" . "worker" $worker) | quote }}
      {{- include "podreduce.containerDefaults" . | nindent 6 }}
      resources: {{ toJson $worker.resources }}
      workingDir: /tmp
      command:
        - sh
        - -ec
        - |
          echo 'import podreduce as mr' >job.py
          echo 'job = mr.Job(map=lambda path, word: [(word, 1)], reduce=sum)' >>job.py
          printf 'to\nbe\nor\nnot\nto\nbe\n' >words.txt
          echo 'ttlSecondsAfterFinished: 300' >spec.yaml
          podreduce submit job.py -i words.txt -o counts --reducers 1 --spec spec.yaml -n {{ $namespace }} --wait
          printf 'be\t2\nnot\t1\nor\t1\nto\t2\n' | diff - counts/part-00000
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: tmp, emptyDir: {}}
{{- end }}
