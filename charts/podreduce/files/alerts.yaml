groups:
  - name: podreduce
    rules:
      - alert: PodreduceOperatorDown
        expr: absent(podreduce_jobs)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No podreduce operator is running, so no job makes progress.
      - alert: PodreduceOperatorErrors
        expr: sum(rate(podreduce_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The podreduce operator keeps failing to reconcile a job. Its log has the cause.
      - alert: PodreduceJobCannotStart
        expr: max by (namespace) (podreduce_jobs_held_up{holdup="CannotStart"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod of a job in {{ $labels.namespace }} cannot start. `kubectl get mrjobs` says why.
      - alert: PodreduceJobsStuckInQueue
        expr: >-
          max by (namespace) (podreduce_jobs_held_up{holdup="Queued"}) > 0
          unless sum by (namespace) (increase(podreduce_attempts_total[1h])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Jobs in {{ $labels.namespace }} have waited for an hour, in which no task has ended.
      - alert: PodreduceCleanupAbandoned
        expr: sum by (namespace) (increase(podreduce_cleanups_abandoned_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A job in {{ $labels.namespace }} has left working data in the store. The operator's log names the folder.
