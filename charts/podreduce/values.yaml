# Where jobs may run; empty means the release's own namespace. Each gets the Secret
# `podreduce-storage`, the workers' service account and the Roles. One that does not exist is left out.
jobNamespaces: []

# Values for single namespaces, such as {search: {submitters: [...], worker: {parallelism: 32}}}.
# Each takes `submitters`, `viewers`, `worker`, `s3` and `store`. As everywhere in Helm, its maps are
# merged with those below, and its lists replace them.
perNamespace: {}

# For every resource of the chart, and every task pod.
commonLabels: {}

# RoleBinding subjects, such as {kind: Group, name: analysts}. Submitters can run jobs and read the
# store's keys. Viewers can see jobs, their pods, logs and events.
submitters: []
viewers: []

imagePullPolicy: IfNotPresent
# Such as [{name: registry}]. Each must exist in the release's namespace and in every job namespace.
imagePullSecrets: []

crd:
  # Turn it off for a second release in the same cluster. The CRD stays after `helm uninstall`.
  install: true
  # Let Kubernetes' own roles `view`, `edit` and `admin` cover jobs, as they cover pods.
  aggregateRoles: true

operator:
  # `make images` builds both images and prints these settings. An empty tag is the chart's version.
  image:
    repository: localhost/podreduce-operator
    tag: ""
  logLevel: INFO
  # All replicas work at once, which is safe. With two, a lost node holds no job up.
  replicas: 1
  priorityClassName: ""
  resources:
    requests: {cpu: 100m, memory: 192Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  podLabels: {}
  # Written as in a container, such as [{name: NO_PROXY, value: "*"}].
  env: []
  nodeSelector: {}
  affinity: {}
  # Jobs stand still while the operator is away, so it leaves a lost node early.
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 15}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 15}

# Defaults for what a job's spec leaves out.
worker:
  image:
    repository: localhost/podreduce-worker
    tag: ""
  parallelism: 8
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 1Gi}
  # Defaults for everything in a job's `spec.pod`, such as a spot pool's nodeSelector and tolerations.
  # Maps and lists add up, and where both name the same thing, the job wins. No job can change
  # a `runtimeClassName` that is set here. It also takes a pod's `securityContext`, which a job does not.
  pod: {}
  # Delete each job this long after it ends, unless it says otherwise. Its output stays.
  ttlSecondsAfterFinished: null
  # For the account that task pods run as, such as eks.amazonaws.com/role-arn.
  serviceAccountAnnotations: {}
  # Other accounts that a job may name in `spec.pod.serviceAccountName`.
  allowedServiceAccounts: []

# An outside S3 service. Naming a bucket turns the bundled store off.
s3:
  bucket: ""
  # Such as https://s3.example.com. Empty means Amazon S3.
  endpoint: ""
  region: us-east-1
  # Leave both empty when pods have an identity of their own.
  accessKey: ""
  secretKey: ""
  # The certificate of a private CA: --set-file s3.caPem=ca.pem
  caPem: ""
  # Encrypt what jobs write with this KMS key.
  kmsKeyId: ""
  # Pay for the requests to buckets that ask their readers to.
  requesterPays: false
  # Buckets on Amazon S3 that jobs read without credentials. It works with the bundled store too.
  publicBuckets: []
  # Turn it off to make the Secret `podreduce-storage` in each job namespace yourself.
  # The other settings here still apply, unless that Secret has its own.
  createSecret: true

# The bundled store: a SeaweedFS server with the bucket `podreduce`. With several job namespaces,
# each has a server, a volume and keys of its own.
store:
  # The namespaces that share the main store, and so can read each other's data. By default they are
  # those that have used it so far, or for a new install with one namespace, that one.
  sharedBy: null
  image:
    repository: docker.io/chrislusf/seaweedfs
    tag: "4.18"
  size: 20Gi
  # Empty means the cluster's default class.
  storageClass: ""
  # Generated at install if empty. Set them where the chart is rendered with no cluster to ask for
  # the earlier ones (`helm template`, Argo CD).
  accessKey: ""
  secretKey: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []

networkPolicy:
  # Close task pods to all connections, and the bundled store to all but the job namespaces.
  enabled: false

serviceMonitor:
  # Needs the Prometheus operator's CRDs.
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  # The alerts in files/alerts.yaml. Needs the Prometheus operator's CRDs, and `serviceMonitor`.
  enabled: false
  labels: {}
