{{- range include "podreduce.stores" . | fromJsonArray }}
{{- $store := dict "root" $ "component" .component "name" .name }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "podreduce.metadata" $store | nindent 2 }}
spec:
  serviceName: {{ .name }}
  replicas: 1
  podManagementPolicy: Parallel # or a pod that cannot start would hold up the upgrade that fixes it
  selector:
    matchLabels:
      {{- include "podreduce.selector" $store | nindent 6 }}
  template:
    metadata:
      labels: {{ include "podreduce.labels" $store }}
      annotations:
        kubectl.kubernetes.io/default-container: seaweedfs
        podreduce.io/keys: {{ print (.values.accessKey | default "") (.values.secretKey | default "") | sha256sum | trunc 8 | quote }}
    spec:
      {{- include "podreduce.podDefaults" $ | nindent 6 }}
      automountServiceAccountToken: false
      # On SIGTERM the server stops serving data at once, and then lingers until it is killed.
      terminationGracePeriodSeconds: 5
      nodeSelector: {{ toJson .values.nodeSelector }}
      tolerations: {{ toJson .values.tolerations }}
      initContainers:
        - name: certificates
          image: {{ include "podreduce.operatorImage" $ | quote }}
          {{- include "podreduce.containerDefaults" $ | nindent 10 }}
          resources: {requests: {cpu: 5m, memory: 24Mi}, limits: {memory: 128Mi}}
          command: [python, -m, podreduce_operator.store_keys, /secret]
          volumeMounts:
            - {name: secret, mountPath: /secret}
      containers:
        - name: seaweedfs
          image: {{ print .values.image.repository ":" .values.image.tag | quote }}
          {{- include "podreduce.containerDefaults" $ | nindent 10 }}
          resources: {{ toJson .values.resources }}
          command:
            - weed
            - -logtostderr
            - server
            - -dir=/data
            # The master, the volume server and the filer ask for no key, so they stay on loopback.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=256
            - -volume.max=0
            - -volume.preStopSeconds=0
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.iam=false
            - -s3.port.iceberg=0
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: {{ .name }}, key: accessKey}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: {{ .name }}, key: secretKey}}
            - name: GOMEMLIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
            - {name: WEED_GRPC_S3_CERT, value: /secret/grpc.crt}
            - {name: WEED_GRPC_S3_KEY, value: /secret/grpc.key}
            - {name: WEED_GRPC_CA, value: /secret/nobody-ca.crt}
            # By default each bucket reserves seven volumes at a time, which fills a small disk.
            - {name: WEED_MASTER_VOLUME_GROWTH_COPY_1, value: "1"}
          ports:
            - {name: s3, containerPort: 8333}
          startupProbe:
            exec:
              command:
                - sh
                - -c
                - |
                  admin() { echo "$1" | timeout 20 weed shell -master=127.0.0.1:9333 -filer=127.0.0.1:8888; }
                  has_bucket() { admin s3.bucket.list | grep -q '[[:space:]]podreduce[[:space:]]'; }
                  has_bucket || { admin 's3.bucket.create -name podreduce' && has_bucket; }
            periodSeconds: 1
            timeoutSeconds: 60
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: s3}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 5
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /secret, readOnly: true}
            - {name: tmp, mountPath: /tmp}
        - name: sync
          image: {{ include "podreduce.operatorImage" $ | quote }}
          {{- include "podreduce.containerDefaults" $ | nindent 10 }}
          resources: {requests: {cpu: 5m, memory: 24Mi}, limits: {memory: 64Mi}}
          command: [python, -m, podreduce_operator.sync_server, /data]
          ports:
            - {name: sync, containerPort: 8334}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
      volumes:
        - {name: secret, emptyDir: {medium: Memory}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .values.size | quote }}}
{{- end }}
