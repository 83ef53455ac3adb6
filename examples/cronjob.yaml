# Counts the words below s3://podreduce/books/ every night, and maps only the files that are new.
# Apply it in one of the chart's jobNamespaces, with `image` set to your worker image.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nightly
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: podreduce-submitter # the chart's, for a release named podreduce
subjects:
  - kind: ServiceAccount
    name: nightly
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nightly
data:
  wordcount.py: |
    import podreduce as mr

    def words(path, line):
        for word in line.split():
            yield word, 1

    job = mr.Job(map=words, reduce=sum)
  spec.yaml: |
    ttlSecondsAfterFinished: 604800 # a week; the output stays
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Exit status 1 and 2 are final. After anything else, the next pod attaches to the same job.
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [1, 2]}
      template:
        spec:
          serviceAccountName: nightly
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: submit
              image: localhost/podreduce-worker:0.3.0
              command:
                - podreduce
                - submit
                - /job/wordcount.py
                - --spec=/job/spec.yaml
                - --name=$(RUN)
                - --input=s3://podreduce/books/
                - --output=s3://podreduce/counts/$(RUN)
                - --cache=s3://podreduce/cache/nightly
                - --wait
              env:
                - name: RUN # the same for every pod of one night
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.labels['batch.kubernetes.io/job-name']
              resources: # a namespace with a quota refuses a pod that has none
                requests: {cpu: 100m, memory: 192Mi}
                limits: {cpu: 1, memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: job, mountPath: /job}
          volumes:
            - name: job
              configMap: {name: nightly}
