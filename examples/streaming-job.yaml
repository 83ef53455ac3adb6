# Word count in shell tools, as Hadoop Streaming runs them. On a laptop:
#   podreduce run examples/streaming-job.yaml -i LICENSE -o counts
apiVersion: podreduce.io/v1alpha1
kind: MapReduceJob
metadata:
  name: streaming
spec:
  code:
    streaming:
      mapper: awk '{ for (i = 1; i <= NF; i++) print $i }'
      reducer: sh -c "uniq -c | sed -E 's/ *([0-9]+) (.*)/\2\1/'"
  inputs:
    - text: |
        to be or not to be
  output:
    path: s3://podreduce/streaming/
