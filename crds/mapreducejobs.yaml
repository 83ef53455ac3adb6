# Generated from src/podreduce/spec by `python -m dev.generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mapreducejobs.podreduce.io
spec:
  group: podreduce.io
  scope: Namespaced
  names:
    kind: MapReduceJob
    plural: mapreducejobs
    singular: mapreducejob
    shortNames:
    - mrjob
    - mrjobs
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Phase
      type: string
      jsonPath: .status.phase
      priority: 0
    - name: Maps
      type: string
      jsonPath: .status.maps
      priority: 0
    - name: Reduces
      type: string
      jsonPath: .status.reduces
      priority: 0
    - name: Retries
      type: integer
      jsonPath: .status.retries
      priority: 0
    - name: Duration
      type: string
      jsonPath: .status.duration
      priority: 0
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
      priority: 0
    - name: Step
      type: string
      jsonPath: .status.step
      priority: 0
    - name: Round
      type: integer
      jsonPath: .status.round
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 0
    schema:
      openAPIV3Schema:
        type: object
        description: 'A MapReduce job: a pod per task, with its data in S3.'
        required:
        - spec
        properties:
          spec:
            description: What to run, on what, and how.
            properties:
              code:
                description: The job's functions.
                properties:
                  python:
                    maxLength: 262144
                    type: string
                    description: The source of a Python file whose variable `job` is the job.
                  configMap:
                    description: A ConfigMap that holds the job's Python file. It is read once, when the
                      job is planned.
                    properties:
                      name:
                        description: The ConfigMap's name. Its other keys become files that the job can
                          import.
                        maxLength: 253
                        minLength: 1
                        type: string
                      key:
                        default: job.py
                        description: The key that holds the job's file.
                        pattern: ^[-._a-zA-Z0-9]+$
                        type: string
                    required:
                    - name
                    type: object
                  module:
                    pattern: ^[A-Za-z0-9_.]+(:[A-Za-z0-9_]+)?$
                    type: string
                    description: '`package.module:job`, installed in the image or by `requirements`.'
                  bundle:
                    maxLength: 2048
                    minLength: 1
                    type: string
                    description: A zip of Python files, as `submit` makes. The job is in its `job.py`.
                  streaming:
                    description: Programs in any language, run as Hadoop Streaming runs them.
                    properties:
                      mapper:
                        type: string
                        description: 'A command, split at spaces and run without a shell. Left out: lines
                          pass through.'
                      combiner:
                        type: string
                        description: A command that gets sorted map output, zero or more times.
                      reducer:
                        type: string
                        description: A command that gets its partition's lines, sorted by key.
                      options:
                        additionalProperties:
                          type: string
                        description: Hadoop's `-D` settings.
                        type: object
                    type: object
                  requirements:
                    description: Lines of a pip requirements file, resolved once per job.
                    items:
                      type: string
                    type: array
                  files:
                    description: Files or folders to put in each task's working folder.
                    items:
                      maxLength: 2048
                      minLength: 1
                      type: string
                    type: array
                  until:
                    maxLength: 63
                    type: string
                    description: Run only what this step needs, and make its pairs the output. No named
                      output is written.
                type: object
                x-kubernetes-validations:
                - message: give exactly one of python, configMap, module, bundle, streaming
                  rule: '[has(self.python), has(self.configMap), has(self.module), has(self.bundle), has(self.streaming)].exists_one(given,
                    given)'
              inputs:
                description: What to read. A key's values reach `reduce` in this order.
                items:
                  description: 'One input of a job: where its files are, and how to read them.'
                  properties:
                    path:
                      maxLength: 2048
                      minLength: 1
                      type: string
                      description: A file, folder, glob, web address or `hf://` path. Hidden files in
                        it are left out.
                    text:
                      maxLength: 262144
                      type: string
                      description: Small inline input, in place of `path`.
                    pathsFrom:
                      maxLength: 2048
                      minLength: 1
                      type: string
                      description: A file that lists the input's files, one path a line, in place of `path`.
                    alias:
                      type: string
                      description: What `map` and messages call `path`. `submit` sets it for a local file
                        that it uploads.
                    name:
                      maxLength: 100
                      minLength: 1
                      type: string
                      description: The input's name, which chooses its function when `map` is a dict.
                    format:
                      enum:
                      - lines
                      - whole
                      - csv
                      - json
                      - jsonl
                      - parquet
                      - records
                      - pairs
                      - bytes
                      - tar
                      type: string
                      description: How to cut the files into records. By default it follows their extension.
                    encoding:
                      default: utf-8
                      description: The encoding of text files, as Python names it.
                      type: string
                    encodingErrors:
                      default: strict
                      description: What to do with bytes that do not decode, as Python names it.
                      type: string
                    delimiter:
                      maxLength: 1
                      minLength: 1
                      type: string
                      description: The character between CSV cells. By default it is found from the header.
                    quoting:
                      enum:
                      - double
                      - backslash
                      - none
                      type: string
                      description: 'How CSV cells hold quotes: doubled, after a backslash as in Spark,
                        or as plain text.'
                    columnNames:
                      description: 'The columns of CSV files that have no header. With `header: true`,
                        they replace it.'
                      items:
                        type: string
                      type: array
                    header:
                      type: boolean
                      description: Whether CSV files begin with a header. By default, a first row like
                        data is refused.
                    skipRows:
                      default: 0
                      description: Rows to skip at the top of each file, such as a title above a CSV header.
                      minimum: 0
                      type: integer
                    recordSize:
                      minimum: 1
                      type: integer
                      description: Bytes per record, for the `records` format.
                    columns:
                      description: The only columns to read, of CSV, JSON or Parquet.
                      items:
                        type: string
                      type: array
                    limit:
                      minimum: 1
                      type: integer
                      description: Read only this many records from the input's start.
                    near:
                      additionalProperties:
                        type: string
                      description: Labels of the nodes that this input's map pods prefer.
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: give exactly one of path, text, pathsFrom
                    rule: '[has(self.path), has(self.text), has(self.pathsFrom)].exists_one(given, given)'
                maxItems: 100
                minItems: 1
                type: array
              output:
                description: Where the result goes.
                properties:
                  path:
                    description: The folder that gets `part-00000`... and `_SUCCESS`.
                    maxLength: 2048
                    minLength: 1
                    pattern: ^s3a?://[^/]+/+[^/].*$
                    type: string
                  compression:
                    enum:
                    - gzip
                    - zstd
                    type: string
                    description: How each part is compressed.
                  partitionBy:
                    description: Columns whose values become folders, as in `lang=en/part-00000`. For
                      jsonl and parquet.
                    items:
                      pattern: ^[^.]
                      type: string
                    maxItems: 8
                    type: array
                  overwritePartitions:
                    type: boolean
                    description: Replace only the partitions that this job writes, and keep the others.
                  maxFileSize:
                    minimum: 0
                    pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                    x-kubernetes-int-or-string: true
                    description: A task starts another file when one is about this large.
                  rowsPerFile:
                    minimum: 1
                    type: integer
                    description: Every file but the last has exactly this many rows, whatever the tasks
                      were.
                  formulas:
                    enum:
                    - refuse
                    - escape
                    - keep
                    type: string
                    description: What to do with a CSV cell that a spreadsheet would run. The default
                      is to refuse it.
                  format:
                    default: text
                    description: How pairs are written.
                    enum:
                    - text
                    - jsonl
                    - parquet
                    - pairs
                    - raw
                    - csv
                    - tar
                    - files
                    type: string
                  overwrite:
                    default: false
                    description: Replace an earlier job's output there, once this job has succeeded.
                    type: boolean
                required:
                - path
                type: object
              namedOutputs:
                additionalProperties:
                  description: A further output, which `job.also` or `mr.emit` writes to.
                  properties:
                    path:
                      description: The folder that gets `part-00000`... and `_SUCCESS`.
                      maxLength: 2048
                      minLength: 1
                      pattern: ^s3a?://[^/]+/+[^/].*$
                      type: string
                    compression:
                      enum:
                      - gzip
                      - zstd
                      type: string
                      description: How each part is compressed.
                    partitionBy:
                      description: Columns whose values become folders, as in `lang=en/part-00000`. For
                        jsonl and parquet.
                      items:
                        pattern: ^[^.]
                        type: string
                      maxItems: 8
                      type: array
                    overwritePartitions:
                      type: boolean
                      description: Replace only the partitions that this job writes, and keep the others.
                    maxFileSize:
                      minimum: 0
                      pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                      x-kubernetes-int-or-string: true
                      description: A task starts another file when one is about this large.
                    rowsPerFile:
                      minimum: 1
                      type: integer
                      description: Every file but the last has exactly this many rows, whatever the tasks
                        were.
                    formulas:
                      enum:
                      - refuse
                      - escape
                      - keep
                      type: string
                      description: What to do with a CSV cell that a spreadsheet would run. The default
                        is to refuse it.
                    format:
                      enum:
                      - text
                      - jsonl
                      - parquet
                      - pairs
                      - raw
                      - csv
                      - tar
                      - files
                      type: string
                      description: How pairs are written. The format and the compression default to the
                        main output's.
                    overwrite:
                      type: boolean
                      description: Replace an earlier job's output there. The default is the main output's
                        choice.
                  required:
                  - path
                  type: object
                description: The further outputs that `job.also` and `mr.emit` write to, by name.
                maxProperties: 16
                type: object
              cache:
                description: Reuse the map results of earlier jobs whose input and code were the same.
                properties:
                  path:
                    description: The folder that keeps the results of tasks for later jobs.
                    maxLength: 2048
                    minLength: 1
                    pattern: ^s3a?://[^/]+/+[^/].*$
                    type: string
                  refresh:
                    default: false
                    description: Ignore what the cache has, and replace it.
                    type: boolean
                  keepFinished:
                    default: false
                    description: Also reuse the journalled calls of a function whose code has changed.
                    type: boolean
                  keepDays:
                    default: 14
                    description: A job that succeeds removes the entries that nothing has used for this
                      long.
                    minimum: 1
                    type: integer
                required:
                - path
                type: object
              revision:
                description: Fixed code for a failed or suspended job. `status.revision` says if it was
                  accepted.
                properties:
                  code:
                    description: The code that replaces the job's. With no `files` and no `rerun`, the
                      side files stay.
                    properties:
                      python:
                        maxLength: 262144
                        type: string
                        description: The source of a Python file whose variable `job` is the job.
                      configMap:
                        description: A ConfigMap that holds the job's Python file. It is read once, when
                          the job is planned.
                        properties:
                          name:
                            description: The ConfigMap's name. Its other keys become files that the job
                              can import.
                            maxLength: 253
                            minLength: 1
                            type: string
                          key:
                            default: job.py
                            description: The key that holds the job's file.
                            pattern: ^[-._a-zA-Z0-9]+$
                            type: string
                        required:
                        - name
                        type: object
                      module:
                        pattern: ^[A-Za-z0-9_.]+(:[A-Za-z0-9_]+)?$
                        type: string
                        description: '`package.module:job`, installed in the image or by `requirements`.'
                      bundle:
                        maxLength: 2048
                        minLength: 1
                        type: string
                        description: A zip of Python files, as `submit` makes. The job is in its `job.py`.
                      streaming:
                        description: Programs in any language, run as Hadoop Streaming runs them.
                        properties:
                          mapper:
                            type: string
                            description: 'A command, split at spaces and run without a shell. Left out:
                              lines pass through.'
                          combiner:
                            type: string
                            description: A command that gets sorted map output, zero or more times.
                          reducer:
                            type: string
                            description: A command that gets its partition's lines, sorted by key.
                          options:
                            additionalProperties:
                              type: string
                            description: Hadoop's `-D` settings.
                            type: object
                        type: object
                      requirements:
                        description: Lines of a pip requirements file, resolved once per job.
                        items:
                          type: string
                        type: array
                      files:
                        description: Files or folders to put in each task's working folder.
                        items:
                          maxLength: 2048
                          minLength: 1
                          type: string
                        type: array
                      until:
                        maxLength: 63
                        type: string
                        description: Run only what this step needs, and make its pairs the output. No
                          named output is written.
                    type: object
                    x-kubernetes-validations:
                    - message: give exactly one of python, configMap, module, bundle, streaming
                      rule: '[has(self.python), has(self.configMap), has(self.module), has(self.bundle),
                        has(self.streaming)].exists_one(given, given)'
                  rerun:
                    description: New `inputs`, `output`, `namedOutputs`, `cache`, `params`, `reducers`
                      and `splitSize`.
                    properties:
                      inputs:
                        description: What to read. The files are listed again.
                        items:
                          description: 'One input of a job: where its files are, and how to read them.'
                          properties:
                            path:
                              maxLength: 2048
                              minLength: 1
                              type: string
                              description: A file, folder, glob, web address or `hf://` path. Hidden files
                                in it are left out.
                            text:
                              maxLength: 262144
                              type: string
                              description: Small inline input, in place of `path`.
                            pathsFrom:
                              maxLength: 2048
                              minLength: 1
                              type: string
                              description: A file that lists the input's files, one path a line, in place
                                of `path`.
                            alias:
                              type: string
                              description: What `map` and messages call `path`. `submit` sets it for a
                                local file that it uploads.
                            name:
                              maxLength: 100
                              minLength: 1
                              type: string
                              description: The input's name, which chooses its function when `map` is
                                a dict.
                            format:
                              enum:
                              - lines
                              - whole
                              - csv
                              - json
                              - jsonl
                              - parquet
                              - records
                              - pairs
                              - bytes
                              - tar
                              type: string
                              description: How to cut the files into records. By default it follows their
                                extension.
                            encoding:
                              default: utf-8
                              description: The encoding of text files, as Python names it.
                              type: string
                            encodingErrors:
                              default: strict
                              description: What to do with bytes that do not decode, as Python names it.
                              type: string
                            delimiter:
                              maxLength: 1
                              minLength: 1
                              type: string
                              description: The character between CSV cells. By default it is found from
                                the header.
                            quoting:
                              enum:
                              - double
                              - backslash
                              - none
                              type: string
                              description: 'How CSV cells hold quotes: doubled, after a backslash as in
                                Spark, or as plain text.'
                            columnNames:
                              description: 'The columns of CSV files that have no header. With `header:
                                true`, they replace it.'
                              items:
                                type: string
                              type: array
                            header:
                              type: boolean
                              description: Whether CSV files begin with a header. By default, a first
                                row like data is refused.
                            skipRows:
                              default: 0
                              description: Rows to skip at the top of each file, such as a title above
                                a CSV header.
                              minimum: 0
                              type: integer
                            recordSize:
                              minimum: 1
                              type: integer
                              description: Bytes per record, for the `records` format.
                            columns:
                              description: The only columns to read, of CSV, JSON or Parquet.
                              items:
                                type: string
                              type: array
                            limit:
                              minimum: 1
                              type: integer
                              description: Read only this many records from the input's start.
                            near:
                              additionalProperties:
                                type: string
                              description: Labels of the nodes that this input's map pods prefer.
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: give exactly one of path, text, pathsFrom
                            rule: '[has(self.path), has(self.text), has(self.pathsFrom)].exists_one(given,
                              given)'
                        maxItems: 100
                        minItems: 1
                        type: array
                      output:
                        description: How to write the result. Its path must be the job's.
                        properties:
                          path:
                            description: The folder that gets `part-00000`... and `_SUCCESS`.
                            maxLength: 2048
                            minLength: 1
                            pattern: ^s3a?://[^/]+/+[^/].*$
                            type: string
                          compression:
                            enum:
                            - gzip
                            - zstd
                            type: string
                            description: How each part is compressed.
                          partitionBy:
                            description: Columns whose values become folders, as in `lang=en/part-00000`.
                              For jsonl and parquet.
                            items:
                              pattern: ^[^.]
                              type: string
                            maxItems: 8
                            type: array
                          overwritePartitions:
                            type: boolean
                            description: Replace only the partitions that this job writes, and keep the
                              others.
                          maxFileSize:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                            description: A task starts another file when one is about this large.
                          rowsPerFile:
                            minimum: 1
                            type: integer
                            description: Every file but the last has exactly this many rows, whatever
                              the tasks were.
                          formulas:
                            enum:
                            - refuse
                            - escape
                            - keep
                            type: string
                            description: What to do with a CSV cell that a spreadsheet would run. The
                              default is to refuse it.
                          format:
                            default: text
                            description: How pairs are written.
                            enum:
                            - text
                            - jsonl
                            - parquet
                            - pairs
                            - raw
                            - csv
                            - tar
                            - files
                            type: string
                          overwrite:
                            default: false
                            description: Replace an earlier job's output there, once this job has succeeded.
                            type: boolean
                        required:
                        - path
                        type: object
                      namedOutputs:
                        additionalProperties:
                          description: A further output, which `job.also` or `mr.emit` writes to.
                          properties:
                            path:
                              description: The folder that gets `part-00000`... and `_SUCCESS`.
                              maxLength: 2048
                              minLength: 1
                              pattern: ^s3a?://[^/]+/+[^/].*$
                              type: string
                            compression:
                              enum:
                              - gzip
                              - zstd
                              type: string
                              description: How each part is compressed.
                            partitionBy:
                              description: Columns whose values become folders, as in `lang=en/part-00000`.
                                For jsonl and parquet.
                              items:
                                pattern: ^[^.]
                                type: string
                              maxItems: 8
                              type: array
                            overwritePartitions:
                              type: boolean
                              description: Replace only the partitions that this job writes, and keep
                                the others.
                            maxFileSize:
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-int-or-string: true
                              description: A task starts another file when one is about this large.
                            rowsPerFile:
                              minimum: 1
                              type: integer
                              description: Every file but the last has exactly this many rows, whatever
                                the tasks were.
                            formulas:
                              enum:
                              - refuse
                              - escape
                              - keep
                              type: string
                              description: What to do with a CSV cell that a spreadsheet would run. The
                                default is to refuse it.
                            format:
                              enum:
                              - text
                              - jsonl
                              - parquet
                              - pairs
                              - raw
                              - csv
                              - tar
                              - files
                              type: string
                              description: How pairs are written. The format and the compression default
                                to the main output's.
                            overwrite:
                              type: boolean
                              description: Replace an earlier job's output there. The default is the main
                                output's choice.
                          required:
                          - path
                          type: object
                        description: The further outputs.
                        maxProperties: 16
                        type: object
                      cache:
                        description: The cache.
                        properties:
                          path:
                            description: The folder that keeps the results of tasks for later jobs.
                            maxLength: 2048
                            minLength: 1
                            pattern: ^s3a?://[^/]+/+[^/].*$
                            type: string
                          refresh:
                            default: false
                            description: Ignore what the cache has, and replace it.
                            type: boolean
                          keepFinished:
                            default: false
                            description: Also reuse the journalled calls of a function whose code has
                              changed.
                            type: boolean
                          keepDays:
                            default: 14
                            description: A job that succeeds removes the entries that nothing has used
                              for this long.
                            minimum: 1
                            type: integer
                        required:
                        - path
                        type: object
                      params:
                        additionalProperties:
                          type: string
                        description: Strings that tasks find in `mr.params`.
                        type: object
                      reducers:
                        maximum: 200000
                        minimum: 0
                        type: integer
                        description: The number of reduce tasks.
                      splitSize:
                        minimum: 1
                        pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[kMGTPE]|[KMGTPE]i)?$
                        x-kubernetes-int-or-string: true
                        description: Bytes of input per map task.
                    required:
                    - inputs
                    - output
                    type: object
                  keepFinished:
                    default: false
                    description: Also keep the finished tasks whose code has changed.
                    type: boolean
                  token:
                    default: ''
                    description: Any new value has the same code checked again, as after an edit to its
                      ConfigMap.
                    maxLength: 63
                    type: string
                required:
                - code
                type: object
              params:
                additionalProperties:
                  type: string
                description: Strings that tasks find in `mr.params`.
                type: object
              reducers:
                maximum: 200000
                minimum: 0
                type: integer
                description: The number of reduce tasks, and so of parts. The default follows the input's
                  size.
              splitSize:
                minimum: 1
                pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[kMGTPE]|[KMGTPE]i)?$
                x-kubernetes-int-or-string: true
                description: Bytes of input per map task. The default follows the input's size and `parallelism`.
              parallelism:
                maximum: 5000
                minimum: 1
                type: integer
                description: The most map or reduce pods that run at once. The default comes from the
                  chart.
              plan:
                description: Settings for the plan, seal, merge, commit and cleanup pods. Only the plan
                  gets a GPU.
                properties:
                  resources:
                    description: Container resources.
                    properties:
                      requests:
                        description: What the container requests. The chart's defaults fill in the rest.
                        properties:
                          cpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          nvidia.com/gpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      limits:
                        description: The container's limits, over the chart's defaults. Sort buffers follow
                          the memory limit.
                        properties:
                          cpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            minimum: 67108864
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[kMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          nvidia.com/gpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              map:
                description: Settings for map pods.
                properties:
                  resources:
                    description: Container resources.
                    properties:
                      requests:
                        description: What the container requests. The chart's defaults fill in the rest.
                        properties:
                          cpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          nvidia.com/gpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      limits:
                        description: The container's limits, over the chart's defaults. Sort buffers follow
                          the memory limit.
                        properties:
                          cpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            minimum: 67108864
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[kMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          nvidia.com/gpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              reduce:
                description: Settings for reduce pods.
                properties:
                  resources:
                    description: Container resources.
                    properties:
                      requests:
                        description: What the container requests. The chart's defaults fill in the rest.
                        properties:
                          cpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          nvidia.com/gpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      limits:
                        description: The container's limits, over the chart's defaults. Sort buffers follow
                          the memory limit.
                        properties:
                          cpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-preserve-unknown-fields: true
                          memory:
                            minimum: 67108864
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[kMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          ephemeral-storage:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                          nvidia.com/gpu:
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                            x-kubernetes-int-or-string: true
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              steps:
                additionalProperties:
                  description: The settings for the map and reduce pods of one step.
                  properties:
                    resources:
                      description: Container resources, over those of `map` and `reduce`.
                      properties:
                        requests:
                          description: What the container requests. The chart's defaults fill in the rest.
                          properties:
                            cpu:
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-preserve-unknown-fields: true
                            memory:
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-int-or-string: true
                            ephemeral-storage:
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-int-or-string: true
                            nvidia.com/gpu:
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-int-or-string: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        limits:
                          description: The container's limits, over the chart's defaults. Sort buffers
                            follow the memory limit.
                          properties:
                            cpu:
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-preserve-unknown-fields: true
                            memory:
                              minimum: 67108864
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[kMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-int-or-string: true
                            ephemeral-storage:
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-int-or-string: true
                            nvidia.com/gpu:
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              x-kubernetes-int-or-string: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                    nodeSelector:
                      additionalProperties:
                        type: string
                      description: Labels that a node must have, added to those of `pod`.
                      type: object
                    tolerations:
                      description: Taints to tolerate, added to those of `pod`.
                      items:
                        type: object
                        properties:
                          effect:
                            type: string
                            enum:
                            - ''
                            - NoSchedule
                            - PreferNoSchedule
                            - NoExecute
                          key:
                            type: string
                          operator:
                            type: string
                            enum:
                            - ''
                            - Exists
                            - Equal
                            - Lt
                            - Gt
                          tolerationSeconds:
                            type: integer
                          value:
                            type: string
                      type: array
                    parallelism:
                      maximum: 5000
                      minimum: 1
                      type: integer
                      description: The most map or reduce pods of this step that run at once, in place
                        of the job's.
                    splitSize:
                      minimum: 1
                      pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[kMGTPE]|[KMGTPE]i)?$
                      x-kubernetes-int-or-string: true
                      description: Bytes per map task of this step, in place of the job's `splitSize`.
                  type: object
                description: The pod settings, `parallelism` and `splitSize` of single steps, by the step's
                  name.
                maxProperties: 256
                type: object
              maxAttempts:
                default: 4
                description: How often one task may fail before the job does. Lost pods and nodes do not
                  count.
                minimum: 1
                type: integer
              maxMemory:
                minimum: 1
                pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[kMGTPE]|[KMGTPE]i)?$
                x-kubernetes-int-or-string: true
                description: A task killed for memory gets twice as much, up to this. The default is 4
                  × its limit.
              backupTasks:
                default: true
                description: 'Start backups in idle slots: for a straggler, and to take some of a slow
                  task''s calls.'
                type: boolean
              skipBadRecords:
                default: 0
                description: How many records (or keys in reduce) that always fail the job may skip.
                minimum: 0
                type: integer
              stallSeconds:
                default: 600
                description: An attempt that makes no progress for this long fails.
                minimum: 1
                type: integer
              startDeadlineSeconds:
                default: 600
                description: The job fails if no pod can start for this long. Waiting for quota or room
                  does not count.
                minimum: 1
                type: integer
              suspend:
                default: false
                description: Stop the running attempts and start no more. Finished tasks are kept.
                type: boolean
              activeDeadlineSeconds:
                minimum: 1
                type: integer
                description: The job fails if it has run for this long.
              ttlSecondsAfterFinished:
                minimum: 0
                type: integer
                description: Delete the job this long after it ends. Its output stays.
              image:
                minLength: 1
                type: string
                description: The worker image. The default comes from the chart. It is fixed once the
                  job is planned.
              queue:
                pattern: ^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?$
                type: string
                description: A LocalQueue of Kueue, which then decides when each pod starts.
              pod:
                description: Settings for every pod of the job.
                properties:
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to add to each pod. Those under `podreduce.io/` belong to the
                      operator.
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to add to each pod.
                    type: object
                  env:
                    description: Environment variables, written as in a container.
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          type: object
                          properties:
                            configMapKeyRef:
                              type: object
                              properties:
                                key:
                                  type: string
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                            fieldRef:
                              type: object
                              properties:
                                apiVersion:
                                  type: string
                                fieldPath:
                                  type: string
                              required:
                              - fieldPath
                            fileKeyRef:
                              type: object
                              properties:
                                key:
                                  type: string
                                optional:
                                  type: boolean
                                path:
                                  type: string
                                volumeName:
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                            resourceFieldRef:
                              type: object
                              properties:
                                containerName:
                                  type: string
                                divisor:
                                  x-kubernetes-int-or-string: true
                                  pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                                  minimum: 0
                                resource:
                                  type: string
                              required:
                              - resource
                            secretKeyRef:
                              type: object
                              properties:
                                key:
                                  type: string
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                      required:
                      - name
                    type: array
                  envFrom:
                    description: Secrets and ConfigMaps to take variables from, written as in a container.
                    items:
                      type: object
                      properties:
                        configMapRef:
                          type: object
                          properties:
                            name:
                              type: string
                            optional:
                              type: boolean
                        prefix:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            optional:
                              type: boolean
                    type: array
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels that a node must have to run the job's pods.
                    type: object
                  affinity:
                    type: object
                    properties:
                      nodeAffinity:
                        type: object
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                preference:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchFields:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                weight:
                                  type: integer
                              required:
                              - preference
                              - weight
                          requiredDuringSchedulingIgnoredDuringExecution:
                            type: object
                            properties:
                              nodeSelectorTerms:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchFields:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                            - Gt
                                            - Lt
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                            required:
                            - nodeSelectorTerms
                      podAffinity:
                        type: object
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                podAffinityTerm:
                                  type: object
                                  properties:
                                    labelSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    matchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    mismatchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    namespaces:
                                      type: array
                                      items:
                                        type: string
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                weight:
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                          requiredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                labelSelector:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                matchLabelKeys:
                                  type: array
                                  items:
                                    type: string
                                mismatchLabelKeys:
                                  type: array
                                  items:
                                    type: string
                                namespaceSelector:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                namespaces:
                                  type: array
                                  items:
                                    type: string
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                      podAntiAffinity:
                        type: object
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                podAffinityTerm:
                                  type: object
                                  properties:
                                    labelSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    matchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    mismatchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    namespaces:
                                      type: array
                                      items:
                                        type: string
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                weight:
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                          requiredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                labelSelector:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                matchLabelKeys:
                                  type: array
                                  items:
                                    type: string
                                mismatchLabelKeys:
                                  type: array
                                  items:
                                    type: string
                                namespaceSelector:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                            enum:
                                            - In
                                            - NotIn
                                            - Exists
                                            - DoesNotExist
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                namespaces:
                                  type: array
                                  items:
                                    type: string
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                    description: Rules for placing the pods, written as in a pod.
                  tolerations:
                    description: The taints that the pods tolerate, written as in a pod.
                    items:
                      type: object
                      properties:
                        effect:
                          type: string
                          enum:
                          - ''
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                        key:
                          type: string
                        operator:
                          type: string
                          enum:
                          - ''
                          - Exists
                          - Equal
                          - Lt
                          - Gt
                        tolerationSeconds:
                          type: integer
                        value:
                          type: string
                    type: array
                  topologySpreadConstraints:
                    description: Rules for spreading the pods over nodes or zones, written as in a pod.
                    items:
                      type: object
                      properties:
                        labelSelector:
                          type: object
                          properties:
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  values:
                                    type: array
                                    items:
                                      type: string
                                required:
                                - key
                                - operator
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                        matchLabelKeys:
                          type: array
                          items:
                            type: string
                        maxSkew:
                          type: integer
                        minDomains:
                          type: integer
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                          enum:
                          - DoNotSchedule
                          - ScheduleAnyway
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                    type: array
                  runtimeClassName:
                    type: string
                    description: The pods' RuntimeClass, such as `nvidia`. If the chart names one, no
                      other is allowed.
                  priorityClassName:
                    type: string
                    description: The pods' PriorityClass.
                  imagePullSecrets:
                    description: Secrets for pulling the image, written as in a pod.
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                    type: array
                  volumes:
                    description: ConfigMaps, Secrets, empty folders and claims. No other kind of volume
                      is allowed.
                    items:
                      description: A volume for the job's pods, of one of the four kinds that are allowed.
                      properties:
                        name:
                          description: The name that `volumeMounts` uses for this volume.
                          type: string
                        configMap:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                            defaultUser:
                              type: integer
                            items:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  mode:
                                    type: integer
                                  path:
                                    type: string
                                  user:
                                    type: integer
                                required:
                                - key
                                - path
                            name:
                              type: string
                            optional:
                              type: boolean
                          description: A ConfigMap to mount, written as in a pod's volume.
                        secret:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                            defaultUser:
                              type: integer
                            items:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  mode:
                                    type: integer
                                  path:
                                    type: string
                                  user:
                                    type: integer
                                required:
                                - key
                                - path
                            optional:
                              type: boolean
                            secretName:
                              type: string
                          description: A Secret to mount, written as in a pod's volume.
                        emptyDir:
                          type: object
                          properties:
                            medium:
                              type: string
                            mode:
                              type: integer
                            sizeLimit:
                              x-kubernetes-int-or-string: true
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2}|[numkMGTPE]|[KMGTPE]i)?$
                              minimum: 0
                          description: An empty folder, written as in a pod's volume.
                        persistentVolumeClaim:
                          type: object
                          properties:
                            claimName:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - claimName
                          description: A volume claim to mount, written as in a pod's volume.
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: give exactly one of configMap, secret, emptyDir, persistentVolumeClaim
                        rule: '[has(self.configMap), has(self.secret), has(self.emptyDir), has(self.persistentVolumeClaim)].exists_one(given,
                          given)'
                    maxItems: 64
                    type: array
                  volumeMounts:
                    description: Where the volumes appear.
                    items:
                      description: Where a volume appears in the worker container.
                      properties:
                        name:
                          description: The name of the volume to mount.
                          type: string
                        mountPath:
                          description: The path at which tasks find the volume.
                          type: string
                        subPath:
                          type: string
                          description: A path inside the volume to mount in place of its root.
                        readOnly:
                          default: false
                          description: Mount it read-only.
                          type: boolean
                      required:
                      - name
                      - mountPath
                      type: object
                    type: array
                  serviceAccountName:
                    type: string
                    description: One of the accounts that the chart's values allow. No API token is mounted.
                type: object
              storage:
                description: Credentials, and the place for working data.
                properties:
                  secretName:
                    default: podreduce-storage
                    description: 'A Secret of `AWS_*` variables. Empty: use the pod''s own identity, such
                      as IRSA.'
                    type: string
                  scratch:
                    maxLength: 2048
                    minLength: 1
                    pattern: ^s3a?://[^/]+/+[^/].*$
                    type: string
                    description: Where working data goes. The default is `_podreduce/` beside the output
                      folder.
                  staged:
                    maxLength: 2048
                    minLength: 1
                    pattern: ^s3a?://[^/]+/+[^/].*$
                    type: string
                    description: Where `submit` put local files, below `<scratch>/staged/`. It is deleted
                      with the job.
                type: object
            required:
            - code
            - inputs
            - output
            type: object
            x-kubernetes-validations:
            - rule: 'has(self.code) ? has(oldSelf.code) && self.code == oldSelf.code : !has(oldSelf.code)'
              message: code cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.inputs) ? has(oldSelf.inputs) && self.inputs == oldSelf.inputs : !has(oldSelf.inputs)'
              message: inputs cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.output) ? has(oldSelf.output) && self.output == oldSelf.output : !has(oldSelf.output)'
              message: output cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.namedOutputs) ? has(oldSelf.namedOutputs) && self.namedOutputs == oldSelf.namedOutputs
                : !has(oldSelf.namedOutputs)'
              message: namedOutputs cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.cache) ? has(oldSelf.cache) && self.cache == oldSelf.cache : !has(oldSelf.cache)'
              message: cache cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.params) ? has(oldSelf.params) && self.params == oldSelf.params : !has(oldSelf.params)'
              message: params cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.reducers) ? has(oldSelf.reducers) && self.reducers == oldSelf.reducers :
                !has(oldSelf.reducers)'
              message: reducers cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.splitSize) ? has(oldSelf.splitSize) && self.splitSize == oldSelf.splitSize
                : !has(oldSelf.splitSize)'
              message: splitSize cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.backupTasks) ? has(oldSelf.backupTasks) && self.backupTasks == oldSelf.backupTasks
                : !has(oldSelf.backupTasks)'
              message: backupTasks cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.queue) ? has(oldSelf.queue) && self.queue == oldSelf.queue : !has(oldSelf.queue)'
              message: queue cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.pod) ? has(oldSelf.pod) && self.pod == oldSelf.pod : !has(oldSelf.pod)'
              message: pod cannot change once the job exists; delete the job and create it again
            - rule: 'has(self.storage) ? has(oldSelf.storage) && self.storage == oldSelf.storage : !has(oldSelf.storage)'
              message: storage cannot change once the job exists; delete the job and create it again
          status:
            description: How far the job is.
            properties:
              phase:
                enum:
                - Pending
                - Planning
                - Mapping
                - Merging
                - Reducing
                - Committing
                - Succeeded
                - Failed
                - Suspended
                type: string
                description: What the job is doing.
              message:
                description: Why the job failed, or why it waits.
                type: string
              holdup:
                enum:
                - Queued
                - CannotStart
                - Retrying
                type: string
                description: What holds up a running job, if anything does. `message` has the details.
              conditions:
                description: '`Complete`, `Failed` or `Suspended`, for `kubectl wait`.'
                items:
                  description: A state of the job that `kubectl wait` can wait for.
                  properties:
                    type:
                      description: The job's state, named as on a batch/v1 Job.
                      enum:
                      - Complete
                      - Failed
                      - Suspended
                      type: string
                    status:
                      description: Whether the job is in that state.
                      enum:
                      - 'True'
                      - 'False'
                      type: string
                    reason:
                      description: The cause as one word, for programs.
                      type: string
                    message:
                      description: The cause as a sentence, for people.
                      type: string
                    lastTransitionTime:
                      description: When the job entered that state.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
              step:
                description: The step that runs, with those that are fused to it. Empty for one step without
                  a name.
                type: string
              round:
                type: integer
                description: The round that a loop is in, from 1. Of loops within loops, it is the outermost's.
              tasks:
                additionalProperties:
                  description: How many tasks of one kind have finished, out of how many.
                  properties:
                    done:
                      description: How many have finished.
                      type: integer
                    total:
                      description: How many there are, in the stages that are known so far.
                      type: integer
                  required:
                  - done
                  - total
                  type: object
                description: The numbers of `map`, `merge` and `reduce` tasks. Later stages add to the
                  totals.
                type: object
              maps:
                description: Finished and total map tasks, as text.
                type: string
              merges:
                description: Finished and total merge tasks, if the job has any.
                type: string
              reduces:
                description: Finished and total reduce tasks, as text.
                type: string
              retries:
                type: integer
                description: How many attempts failed or were lost.
              duration:
                description: How long the job has run, without the time that it was suspended or had failed.
                type: string
              counters:
                additionalProperties:
                  type: integer
                description: The counters so far. About 70 fit here; `_SUCCESS` has them all, with their
                  final values.
                type: object
              reuse:
                description: How many of the latest stage's tasks came from the cache, and why the others
                  did not.
                type: string
              repeats:
                description: The latest reasons why tasks ran again through no fault of the job's code.
                items:
                  type: string
                type: array
              revision:
                description: What became of `spec.revision`.
                properties:
                  id:
                    description: A digest of the `spec.revision` that this answers.
                    type: string
                  accepted:
                    description: Whether the job now has that code. If not, it is as it was.
                    type: boolean
                  message:
                    description: What is kept and what runs again, or why the code was refused.
                    type: string
                  beforeResume:
                    description: Whether the job has been resumed since.
                    type: boolean
                required:
                - id
                - accepted
                - message
                type: object
              warnings:
                description: What looks like a mistake, though the job can continue.
                items:
                  type: string
                type: array
              failures:
                description: The latest failed attempts, oldest first.
                items:
                  description: An attempt that failed or was lost.
                  properties:
                    task:
                      description: The task's name, as `podreduce logs --task` takes it.
                      type: string
                    attempt:
                      description: The attempt's number, from 0. After a resume, the numbers continue.
                      type: integer
                    reason:
                      description: The class of failure, such as `UserError`.
                      type: string
                    message:
                      description: What went wrong.
                      type: string
                    pod:
                      description: The pod's name.
                      type: string
                    node:
                      type: string
                      description: The node that the attempt ran on.
                    time:
                      description: When the attempt ended.
                      format: date-time
                      type: string
                    beforeResume:
                      description: Whether the job has been resumed since.
                      type: boolean
                  required:
                  - task
                  - attempt
                  - reason
                  - message
                  - pod
                  - time
                  type: object
                type: array
              operatorVersion:
                description: The version of the operator that took the job.
                type: string
              observedGeneration:
                type: integer
                description: The version of the spec that this status answers.
              startTime:
                format: date-time
                type: string
                description: When the job started, or was last resumed.
              completionTime:
                format: date-time
                type: string
                description: When the job succeeded or failed.
              checkpoint:
                description: What the operator needs to continue the job after a restart.
                properties:
                  version:
                    description: The version of the checkpoint's format.
                    type: integer
                  image:
                    type: string
                    description: The worker image, fixed by the plan so that an upgrade does not change
                      it mid-job.
                  stage:
                    description: The current stage's number. The plan has 0, and within an epoch the numbers
                      rise.
                    type: integer
                  kind:
                    description: The kind of its tasks.
                    enum:
                    - plan
                    - map
                    - seal
                    - merge
                    - reduce
                    - commit
                    - cleanup
                    type: string
                  work:
                    description: The latest stage of maps, merges or reduces.
                    properties:
                      number:
                        description: The stage's number. Its seal, or the commit, has the next.
                        type: integer
                      kind:
                        description: The kind of its tasks.
                        enum:
                        - map
                        - merge
                        - reduce
                        type: string
                      tasks:
                        description: How many tasks it has.
                        type: integer
                      label:
                        description: The label of the step that it begins with.
                        type: string
                      steps:
                        description: The steps that its tasks run.
                        type: string
                      round:
                        description: The round of its loop, from 1.
                        type: integer
                      isLast:
                        description: Whether the commit follows it.
                        type: boolean
                      reused:
                        description: How many of its tasks came from the cache. They are numbered first.
                        type: integer
                      largestInput:
                        description: The most bytes that one of its tasks reads.
                        type: integer
                      inputShards:
                        description: How many of its other tasks read each input.
                        items:
                          type: integer
                        type: array
                      earlier:
                        description: The finished maps, merges and reduces of other stages.
                        items:
                          type: integer
                        type: array
                      later:
                        description: The maps, merges and reduces that other stages are known to need
                          still.
                        items:
                          type: integer
                        type: array
                    required:
                    - number
                    - kind
                    - tasks
                    type: object
                  epoch:
                    description: A number that rises at each rewind or resume. Attempts of earlier epochs
                      are ignored.
                    type: integer
                  resumedEpoch:
                    description: The epoch in which the job was last resumed.
                    type: integer
                  firstAttempts:
                    additionalProperties:
                      type: integer
                    description: By kind of task, the number of a task's first attempt in this epoch.
                    type: object
                  unusedAttempts:
                    additionalProperties:
                      type: integer
                    description: By kind of task, the lowest number above those of all attempts so far.
                    type: object
                  manifest:
                    description: The pod UID of the latest plan or seal that was accepted.
                    type: string
                  code:
                    description: The pod UID of the latest plan that was accepted, whose code the tasks
                      run.
                    type: string
                  rerun:
                    description: The pod UID of the latest plan that accepted a `revision.rerun`, and
                      has stored it.
                    type: string
                  loss:
                    description: Set while a plan finds out what must run again because results were lost.
                    properties:
                      stage:
                        description: The number of the stage that made them.
                        type: integer
                      tasks:
                        description: The tasks that made them, as ranges. With none, the whole stage.
                        type: string
                    required:
                    - stage
                    type: object
                  revising:
                    description: Set while a plan checks `spec.revision`.
                    properties:
                      revision:
                        description: A digest of the `spec.revision` that is being checked.
                        type: string
                      stage:
                        description: The stage that the job had reached.
                        type: integer
                      kind:
                        description: The kind of that stage's tasks.
                        enum:
                        - plan
                        - map
                        - seal
                        - merge
                        - reduce
                        - commit
                        - cleanup
                        type: string
                      done:
                        description: That stage's finished tasks.
                        type: string
                      condition:
                        description: Why the job had stopped.
                        properties:
                          type:
                            description: The job's state, named as on a batch/v1 Job.
                            enum:
                            - Complete
                            - Failed
                            - Suspended
                            type: string
                          status:
                            description: Whether the job is in that state.
                            enum:
                            - 'True'
                            - 'False'
                            type: string
                          reason:
                            description: The cause as one word, for programs.
                            type: string
                          message:
                            description: The cause as a sentence, for people.
                            type: string
                          lastTransitionTime:
                            description: When the job entered that state.
                            format: date-time
                            type: string
                        required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                        type: object
                      failures:
                        description: Its latest failed attempts.
                        items:
                          description: An attempt that failed or was lost.
                          properties:
                            task:
                              description: The task's name, as `podreduce logs --task` takes it.
                              type: string
                            attempt:
                              description: The attempt's number, from 0. After a resume, the numbers continue.
                              type: integer
                            reason:
                              description: The class of failure, such as `UserError`.
                              type: string
                            message:
                              description: What went wrong.
                              type: string
                            pod:
                              description: The pod's name.
                              type: string
                            node:
                              type: string
                              description: The node that the attempt ran on.
                            time:
                              description: When the attempt ended.
                              format: date-time
                              type: string
                            beforeResume:
                              description: Whether the job has been resumed since.
                              type: boolean
                          required:
                          - task
                          - attempt
                          - reason
                          - message
                          - pod
                          - time
                          type: object
                        type: array
                      retries:
                        description: How many attempts had failed.
                        type: integer
                      startTime:
                        format: date-time
                        type: string
                        description: When it had started.
                      earlierSeconds:
                        description: How long it had run before that.
                        type: number
                    required:
                    - revision
                    - stage
                    - kind
                    - done
                    - condition
                    type: object
                  done:
                    description: This stage's finished tasks, as ranges.
                    type: string
                  setbacks:
                    description: The attempts, backoff and memory of this stage's tasks that need a retry,
                      packed.
                    type: string
                  stops:
                    description: The latest 5,000 attempts that the master stopped, each with the reason,
                      packed.
                    type: string
                  timed:
                    description: How many of this stage's attempts `busySeconds` covers.
                    type: integer
                  busySeconds:
                    description: The time that this stage's successful attempts took. Stragglers are judged
                      by it.
                    type: number
                  earlierSeconds:
                    description: How long the job ran before it was last resumed.
                    type: number
                  rewinds:
                    description: How often lost output has rewound the job since it last reached a new
                      stage.
                    type: integer
                  furthest:
                    description: The highest number of a stage that the job has reached.
                    type: integer
                  blockedSince:
                    type: number
                    description: The time since which no pod has been able to start, in seconds since
                      1970.
                  avoidedNodes:
                    description: The latest nodes on which a pod did not start or broke. New pods prefer
                      other nodes.
                    items:
                      type: string
                    type: array
                  isResumed:
                    description: The job was resumed, and no plan has yet checked which finished tasks
                      are valid.
                    type: boolean
                  resumed:
                    description: The last value of the annotation `podreduce.io/resume` that was seen.
                    type: string
                  purging:
                    description: The job is being deleted, and its cleanup removes everything but the
                      output.
                    type: boolean
                  cleaningSince:
                    type: number
                    description: When the cleanup became due. Its time limits count from then.
                required:
                - version
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
