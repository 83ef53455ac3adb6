# Runs right after `helm install`: its input is inline, and its output goes to the bundled store.
apiVersion: podreduce.io/v1alpha1
kind: MapReduceJob
metadata:
  name: wordcount
spec:
  code:
    python: |
      import podreduce as mr

      def words(path, line):
          for word in line.split():
              yield word, 1

      job = mr.Job(map=words, reduce=sum)
  inputs:
    - text: |
        the quick brown fox
        jumps over the lazy dog
    - text: |
        the dog barks
        and the fox runs
  output:
    path: s3://podreduce/wordcount/
    overwrite: true
  reducers: 2
