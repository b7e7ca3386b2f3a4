# The thresholds are those of a model's own `attention` list; docs/monitoring.md says what to do about each alert.
# Every replica reports the same figures for a model, so each rule reduces them to one.
# The last lines of a model rule keep it quiet while its warning is shelved, or the plant is shut down.
groups:
  - name: trimtab-service
    rules:
      - alert: TrimtabDown
        expr: max by (job) (up{job="trimtab"}) == 0 or absent(up{job="trimtab"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot read Trimtab's metrics.
          description: Check the service, its database and the metrics key. No other alert can fire meanwhile.

      - alert: TrimtabReplicaDown
        expr: up{job="trimtab"} == 0 and on (job) up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The replica {{ $labels.instance }} does not answer."
          description: The others still serve. Read its log, and start it again.

  - name: trimtab-connector
    rules:
      - alert: TrimtabConnectorDown
        expr: up{job="trimtab-connector"} == 0 and max_over_time(up{job="trimtab-connector"}[30d]) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The connector {{ $labels.instance }} does not answer."
          description: No readings come in through it, and no predictions reach the plant. Read its log, and start it.

      - alert: TrimtabConnectorFailing
        expr: trimtab_connector_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.role }} {{ $labels.name }} keeps failing."
          description: The connector's log gives the cause. It tries again by itself.

      # A source that falls silent makes its feed stale. A sink that does shows only here.
      - alert: TrimtabSinkBehind
        expr: |
          trimtab_connector_lag_seconds{role="sink"} > scalar(max(trimtab_feed_stale_after_seconds))
          unless trimtab_connector_up == 0
          unless on () trimtab_feed_age_seconds > trimtab_feed_stale_after_seconds
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The newest prediction that the sink {{ $labels.name }} has written is out of date."
          description: Unless history is being loaded, look for a lock on its table, or for readings that come late.

      - alert: TrimtabFileRefused
        expr: increase(trimtab_connector_files_set_aside_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The source {{ $labels.name }} has refused a file."
          description: Its data has not arrived. The connector's log names the file and the cause.

  - name: trimtab-models
    rules:
      # The service has already waited for these to last. The kinds that are left out have rules of their own below.
      - alert: TrimtabWarning
        expr: |
          max by (job, model, kind, tag, severity) (
            trimtab_warning{state!="shelved", kind!~"stale_feed|failed_adaptation|backlog|frozen_tag|labels_overdue"}
          )
        annotations:
          summary: "{{ $labels.model }} warns of {{ $labels.kind }}{{ with $labels.tag }}: {{ . }}{{ end }}."
          description: Do not act on doubtful predictions. The model's page says what is wrong, and what to do.

      - alert: TrimtabStaleFeed
        expr: |
          max by (job, model) (trimtab_feed_age_seconds > trimtab_feed_stale_after_seconds)
          unless on (job, model) trimtab_warning{kind="stale_feed", state="shelved"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} has had no readings for {{ $value | humanizeDuration }}."
          description: Its last prediction is out of date. Check the collector, its key and the historian.

      - alert: TrimtabAdaptationFailing
        expr: |
          max by (job, model) (trimtab_adaptation_failing == 1)
          unless on (job, model) trimtab_warning{kind="failed_adaptation", state="shelved"}
          unless on (job, model) trimtab_running == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} fails to adapt."
          description: Its last good version still predicts. The model's page and the worker's log give the cause.

      - alert: TrimtabBacklog
        expr: |
          max by (job, model) (trimtab_backlog_events > 5000)
          unless on (job, model) trimtab_model_mode{mode="rebuilding"}
          unless on (job, model) trimtab_warning{kind="backlog", state="shelved"}
          unless on (job, model) trimtab_running == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.model }} is {{ $value | printf "%.0f" }} events behind.'
          description: It learns late. Unless history is being loaded, add a worker.

      # A slow feed takes days to build up a backlog, so a dead worker has a rule of its own.
      - alert: TrimtabWorkerStalled
        expr: |
          max by (job, model) (trimtab_backlog_events > 0)
          unless on (job, model) changes(trimtab_examined_events_total[5m]) > 0
          unless on (job, model) trimtab_model_mode{mode="rebuilding"}
          unless on (job, model) trimtab_adaptation_failing == 1
          unless on (job, model) trimtab_running == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No worker takes up the work of {{ $labels.model }}."
          description: It predicts, but learns nothing. Check that a worker runs and reaches the database.

      - alert: TrimtabWorseThanBaseline
        expr: |
          max by (job, model) (
            (
              trimtab_mae{window="recent"} > 1e-9
                > ignoring (baseline) 1.2 * trimtab_baseline_mae{window="recent", baseline="last_label"}
              or
              1 - trimtab_accuracy{window="recent"}
                > ignoring (baseline) 1.2 * (1.02 - trimtab_baseline_accuracy{window="recent", baseline="last_label"})
            )
            and trimtab_scored_labels >= 20
          )
          unless on (job, model) trimtab_running == 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.model }} lately does worse than holding the last lab result."
          description: Rely on the lab for now. Look for a faulty sensor, a wrong lab result or a wrong dead time.

      - alert: TrimtabFrozenTag
        expr: |
          max by (job, model, tag) (trimtab_tag_frozen)
          unless on (job, model) trimtab_warning{kind="frozen_tag", state="shelved"}
          unless on (job, model) trimtab_running == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tag }} has stopped moving, so {{ $labels.model }} does not learn."
          description: Check the sensor and its interface. If it may stand still, add it to input.frozen_exempt.

      - alert: TrimtabLabelsOverdue
        expr: |
          max by (job, model) (trimtab_rows_since_label > trimtab_labels_overdue_after_rows)
          unless on (job, model) (trimtab_model_mode{mode="label_free"} unless ignoring (mode) trimtab_needs_labels == 1)
          unless on (job, model) trimtab_warning{kind="labels_overdue", state="shelved"}
          unless on (job, model) trimtab_model_version == 0
          unless on (job, model) trimtab_running == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.model }} has had no label for {{ $value | printf "%.0f" }} rows.'
          description: Its accuracy is unknown. Check the link to the lab, or take a sample.

      - alert: TrimtabAdaptingWithoutLabels
        expr: |
          max by (job, model) (trimtab_rows_since_label > trimtab_labels_overdue_after_rows)
          and on (job, model) (trimtab_model_mode{mode="label_free"} unless ignoring (mode) trimtab_needs_labels == 1)
          unless on (job, model) trimtab_running == 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.model }} has had no label for {{ $value | printf "%.0f" }} rows, and adapts without.'
          description: Send a few samples to the lab when you can, to confirm that it is still right.

      - alert: TrimtabSensorDrift
        expr: |
          max by (job, model, tag) (trimtab_alarm{alarm="tag"} == 1)
          unless on (job, model) trimtab_running == 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.tag }} disagrees with the other inputs of {{ $labels.model }}."
          description: Check that sensor. If it reads true, the process has changed, so take a lab sample.

      - alert: TrimtabInputDrift
        expr: |
          max by (job, model) (trimtab_alarm{alarm=~"t2|spe"} == 1)
          unless on (job, model) trimtab_running == 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The inputs of {{ $labels.model }} are unlike those it learned from."
          description: Its predictions may still be right. Take a lab sample to find out.

      - alert: TrimtabErrorRising
        expr: |
          max by (job, model) (trimtab_alarm{alarm="error"} == 1)
          unless on (job, model) trimtab_running == 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The errors of {{ $labels.model }} have grown."
          description: Check the lab and the process.
