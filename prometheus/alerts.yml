# A job's alerts fire for each node, and carry its instance, job_name, job_key and user.
groups:
  - name: millimon
    rules:
      # A deadlock may sleep or spin. Only the missing events give away one that spins.
      - alert: MillimonJobStalled
        expr: |
          (rate(millimon_cpu_seconds_total[5m]) < 0.001
            or time() - millimon_last_event_timestamp_seconds > 300)
          and millimon_processes > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job_name }} on {{ $labels.instance }} makes no progress"

      - alert: MillimonJobLeaking
        expr: |
          millimon_leak_per_event_bytes > 1024
          and millimon_leak_per_event_bytes > 3 * millimon_leak_error_per_event_bytes
          and millimon_processes > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job_name }} leaks {{ $value | humanize1024 }}B for each event"

      - alert: MillimonJobNearMemoryLimit
        expr: millimon_time_to_memory_limit_seconds < 3600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job_name }} runs out of memory in {{ $value | humanizeDuration }}"

      # No `for`: the state is final, and its series goes after five minutes.
      - alert: MillimonJobDied
        expr: millimon_job_state{state=~"killed|vanished"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.job_name }} on {{ $labels.instance }} ended as {{ $labels.state }}"

      # Other kinds are routine, like retention, or lose detail but no sum.
      - alert: MillimonDataLoss
        expr: |
          increase(millimon_losses_total{
            kind=~"(frames|events)_dropped|(processes|connections|segments|versions)_refused|boards_invalid|jobs_lost"
          }[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} is losing data: {{ $labels.kind }}"

      - alert: MillimonHistoryFailing
        expr: millimon_store_ok == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot write its history"

      # A node that dies takes its daemon along, so no job is ever reported dead.
      - alert: MillimonDaemonDown
        expr: up{job="millimon"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} does not answer"
