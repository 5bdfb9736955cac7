# promtool test rules alerts_test.yml
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: a job that sleeps or spins is stalled, and one that works or has ended is not
    interval: 1m
    input_series:
      - series: millimon_cpu_seconds_total{instance="n1", job_name="asleep"}
        values: 50+0x30
      - series: millimon_processes{instance="n1", job_name="asleep"}
        values: 1+0x30
      - series: millimon_cpu_seconds_total{instance="n1", job_name="spinning"}
        values: 0+60x30
      - series: millimon_last_event_timestamp_seconds{instance="n1", job_name="spinning"}
        values: 0+0x30
      - series: millimon_processes{instance="n1", job_name="spinning"}
        values: 1+0x30
      - series: millimon_cpu_seconds_total{instance="n1", job_name="working"}
        values: 0+60x30
      - series: millimon_last_event_timestamp_seconds{instance="n1", job_name="working"}
        values: 0+60x30
      - series: millimon_processes{instance="n1", job_name="working"}
        values: 1+0x30
      - series: millimon_cpu_seconds_total{instance="n1", job_name="ended"}
        values: 50+0x30
      - series: millimon_processes{instance="n1", job_name="ended"}
        values: 0+0x30
    alert_rule_test:
      - eval_time: 9m
        alertname: MillimonJobStalled
        exp_alerts: []
      - eval_time: 20m
        alertname: MillimonJobStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, job_name: asleep}
            exp_annotations: {summary: "asleep on n1 makes no progress"}
          - exp_labels: {severity: warning, instance: n1, job_name: spinning}
            exp_annotations: {summary: "spinning on n1 makes no progress"}

  - name: a leak must be large, beyond doubt and in a running job
    interval: 1m
    input_series:
      - series: millimon_leak_per_event_bytes{instance="n1", job_name="leaky"}
        values: 4096+0x30
      - series: millimon_leak_error_per_event_bytes{instance="n1", job_name="leaky"}
        values: 10+0x30
      - series: millimon_processes{instance="n1", job_name="leaky"}
        values: 1+0x30
      - series: millimon_leak_per_event_bytes{instance="n1", job_name="noisy"}
        values: 4096+0x30
      - series: millimon_leak_error_per_event_bytes{instance="n1", job_name="noisy"}
        values: 2000+0x30
      - series: millimon_processes{instance="n1", job_name="noisy"}
        values: 1+0x30
      - series: millimon_leak_per_event_bytes{instance="n1", job_name="slight"}
        values: 100+0x30
      - series: millimon_leak_error_per_event_bytes{instance="n1", job_name="slight"}
        values: 1+0x30
      - series: millimon_processes{instance="n1", job_name="slight"}
        values: 1+0x30
      - series: millimon_leak_per_event_bytes{instance="n1", job_name="ended"}
        values: 4096+0x30
      - series: millimon_leak_error_per_event_bytes{instance="n1", job_name="ended"}
        values: 10+0x30
      - series: millimon_processes{instance="n1", job_name="ended"}
        values: 0+0x30
    alert_rule_test:
      - eval_time: 14m
        alertname: MillimonJobLeaking
        exp_alerts: []
      - eval_time: 16m
        alertname: MillimonJobLeaking
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, job_name: leaky}
            exp_annotations: {summary: "leaky leaks 4kiB for each event"}

  - name: the memory limit is less than an hour away
    interval: 1m
    input_series:
      - series: millimon_time_to_memory_limit_seconds{instance="n1", job_name="near"}
        values: 1800-60x10
      - series: millimon_time_to_memory_limit_seconds{instance="n1", job_name="far"}
        values: 90000-60x10
    alert_rule_test:
      - eval_time: 4m
        alertname: MillimonJobNearMemoryLimit
        exp_alerts: []
      - eval_time: 10m
        alertname: MillimonJobNearMemoryLimit
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, job_name: near}
            exp_annotations: {summary: "near runs out of memory in 20m 0s"}

  - name: a death fires until its series goes
    interval: 1m
    input_series:
      - series: millimon_job_state{instance="n1", job_name="a", state="running"}
        values: 1 1 stale
      - series: millimon_job_state{instance="n1", job_name="a", state="killed"}
        values: _ _ 1+0x4 stale
      - series: millimon_job_state{instance="n1", job_name="b", state="vanished"}
        values: _ _ 1+0x4 stale
      - series: millimon_job_state{instance="n1", job_name="c", state="finished"}
        values: 1+0x6
    alert_rule_test:
      - eval_time: 1m
        alertname: MillimonJobDied
        exp_alerts: []
      - eval_time: 2m
        alertname: MillimonJobDied
        exp_alerts:
          - exp_labels: {severity: critical, instance: n1, job_name: a, state: killed}
            exp_annotations: {summary: "a on n1 ended as killed"}
          - exp_labels: {severity: critical, instance: n1, job_name: b, state: vanished}
            exp_annotations: {summary: "b on n1 ended as vanished"}
      - eval_time: 8m
        alertname: MillimonJobDied
        exp_alerts: []

  - name: new losses fire, but not old ones, a restart or retention
    interval: 1m
    input_series:
      - series: millimon_losses_total{instance="n1", kind="events_dropped"}
        values: 0+0x4 9+0x20
      - series: millimon_losses_total{instance="n1", kind="frames_dropped"}
        values: 7+0x2 0+0x22
      - series: millimon_losses_total{instance="n1", kind="jobs_expired"}
        values: 0+5x25
    alert_rule_test:
      - eval_time: 4m
        alertname: MillimonDataLoss
        exp_alerts: []
      - eval_time: 6m
        alertname: MillimonDataLoss
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, kind: events_dropped}
            exp_annotations: {summary: "n1 is losing data: events_dropped"}
      - eval_time: 20m
        alertname: MillimonDataLoss
        exp_alerts: []

  - name: a disk that stays unwritable
    interval: 1m
    input_series:
      - series: millimon_store_ok{instance="n1"}
        values: 0+0x10
      - series: millimon_store_ok{instance="n2"}
        values: 0 0 1+0x8
    alert_rule_test:
      - eval_time: 4m
        alertname: MillimonHistoryFailing
        exp_alerts: []
      - eval_time: 6m
        alertname: MillimonHistoryFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1}
            exp_annotations: {summary: "n1 cannot write its history"}

  - name: a daemon that stays away
    interval: 1m
    input_series:
      - series: up{instance="n1", job="millimon"}
        values: 0+0x10
      - series: up{instance="n2", job="millimon"}
        values: 0 0 1+0x8
      - series: up{instance="n3", job="other"}
        values: 0+0x10
    alert_rule_test:
      - eval_time: 4m
        alertname: MillimonDaemonDown
        exp_alerts: []
      - eval_time: 6m
        alertname: MillimonDaemonDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, job: millimon}
            exp_annotations: {summary: "n1 does not answer"}
