# Where jobs may run; empty means the release's own namespace. Each must exist already, and gets
# the Secret `podreduce-storage`, the workers' service account and the Roles.
jobNamespaces: []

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
  nodeSelector: {}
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
  # Maps and lists add up, and where both name the same thing, the job wins.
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
  createSecret: true

# The bundled store: one SeaweedFS server with the bucket `podreduce`, for one team.
store:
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
