{{- range include "podreduce.stores" . | fromJsonArray }}
{{- $store := dict "root" $ "component" .component "name" .name }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "podreduce.metadata" $store | nindent 2 }}
spec:
  selector:
    {{- include "podreduce.selector" $store | nindent 4 }}
  ports:
    - {name: s3, port: 8333, targetPort: s3}
    - {name: sync, port: 8334, targetPort: sync}
{{- end }}
