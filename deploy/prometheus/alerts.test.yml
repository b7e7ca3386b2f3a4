# promtool test rules alerts.test.yml
# In each model test, two replicas report the model `bad`, which must raise one alert; the other models must raise
# none. The plant shuts down after 40 minutes, and from then on only a stale feed is an alert.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a feed is stale by its own pace
    interval: 1m
    input_series:
      - &shutdown {series: 'trimtab_running{job="trimtab", instance="a", model="bad"}', values: 1x40 0x4}
      - {series: 'trimtab_feed_age_seconds{job="trimtab", instance="a", model="bad"}', values: 900+60x45}
      - {series: 'trimtab_feed_age_seconds{job="trimtab", instance="b", model="bad"}', values: 900+60x45}
      - {series: 'trimtab_feed_stale_after_seconds{job="trimtab", instance="a", model="bad"}', values: 900x45}
      - {series: 'trimtab_feed_stale_after_seconds{job="trimtab", instance="b", model="bad"}', values: 900x45}
      - {series: 'trimtab_feed_age_seconds{job="trimtab", instance="a", model="hourly"}', values: 3600x45}
      - {series: 'trimtab_feed_stale_after_seconds{job="trimtab", instance="a", model="hourly"}', values: 18000x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabStaleFeed
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: critical}
            exp_annotations:
              summary: bad has had no readings for 55m 0s.
              description: Its last prediction is out of date. Check the collector, its key and the historian.
      - {eval_time: 1m, alertname: TrimtabStaleFeed}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrimtabStaleFeed", alertstate="firing"})
        eval_time: 43m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a warning fires until it is shelved
    interval: 1m
    input_series:
      - series: 'trimtab_warning{job="trimtab", model="bad", kind="faulty_tag", tag="TI", severity="warning", state="open"}'
        values: 1x9 stale
      - series: 'trimtab_warning{job="trimtab", model="bad", kind="faulty_tag", tag="TI", severity="warning", state="shelved"}'
        values: _x10 1x9
    alert_rule_test:
      - eval_time: 5m
        alertname: TrimtabWarning
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, kind: faulty_tag, tag: TI, severity: warning}
            exp_annotations:
              summary: "bad warns of faulty_tag: TI."
              description: Do not act on doubtful predictions. The model's page says what is wrong, and what to do.
      - {eval_time: 15m, alertname: TrimtabWarning}

  - name: adaptation keeps failing
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_adaptation_failing{job="trimtab", instance="a", model="bad"}', values: 1x45}
      - {series: 'trimtab_adaptation_failing{job="trimtab", instance="b", model="bad"}', values: 1x45}
      - {series: 'trimtab_adaptation_failing{job="trimtab", instance="a", model="recovered"}', values: 0x37 1 1 1 0x4}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabAdaptationFailing
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: critical}
            exp_annotations:
              summary: bad fails to adapt.
              description: Its last good version still predicts. The model's page and the worker's log give the cause.
      - {eval_time: 1m, alertname: TrimtabAdaptationFailing}
      - {eval_time: 41m, alertname: TrimtabAdaptationFailing}

  - name: a backlog, but not a rebuild's
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_backlog_events{job="trimtab", instance="a", model="bad"}', values: 5001x45}
      - {series: 'trimtab_backlog_events{job="trimtab", instance="b", model="bad"}', values: 5001x45}
      - {series: 'trimtab_backlog_events{job="trimtab", instance="a", model="busy"}', values: 5000x45}
      - {series: 'trimtab_backlog_events{job="trimtab", instance="a", model="rebuilt"}', values: 90000x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="a", model="rebuilt", mode="rebuilding"}', values: 1x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabBacklog
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: warning}
            exp_annotations:
              summary: bad is 5001 events behind.
              description: It learns late. Unless history is being loaded, add a worker.
      - {eval_time: 1m, alertname: TrimtabBacklog}
      - {eval_time: 41m, alertname: TrimtabBacklog}

  - name: work waits and none is done
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_backlog_events{job="trimtab", instance="a", model="bad"}', values: 1+1x45}
      - {series: 'trimtab_backlog_events{job="trimtab", instance="b", model="bad"}', values: 1+1x45}
      - {series: 'trimtab_examined_events_total{job="trimtab", instance="a", model="bad"}', values: 70x45}
      - {series: 'trimtab_examined_events_total{job="trimtab", instance="b", model="bad"}', values: 70x45}
      - {series: 'trimtab_backlog_events{job="trimtab", instance="a", model="busy"}', values: 1x45}
      - {series: 'trimtab_examined_events_total{job="trimtab", instance="a", model="busy"}', values: 70+1x45}
      - {series: 'trimtab_backlog_events{job="trimtab", instance="a", model="idle"}', values: 0x45}
      - {series: 'trimtab_backlog_events{job="trimtab", instance="a", model="failing"}', values: 9x45}
      - {series: 'trimtab_adaptation_failing{job="trimtab", instance="a", model="failing"}', values: 1x45}
      - {series: 'trimtab_backlog_events{job="trimtab", instance="a", model="rebuilt"}', values: 9x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="a", model="rebuilt", mode="rebuilding"}', values: 1x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabWorkerStalled
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: warning}
            exp_annotations:
              summary: No worker takes up the work of bad.
              description: It predicts, but learns nothing. Check that a worker runs and reaches the database.
      - {eval_time: 1m, alertname: TrimtabWorkerStalled}
      - {eval_time: 41m, alertname: TrimtabWorkerStalled}

  - name: a soft sensor is worse than the last label
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_mae{job="trimtab", instance="a", model="bad", window="recent"}', values: 1.3x45}
      - {series: 'trimtab_mae{job="trimtab", instance="b", model="bad", window="recent"}', values: 1.3x45}
      - series: 'trimtab_baseline_mae{job="trimtab", instance="a", model="bad", window="recent", baseline="last_label"}'
        values: 1x45
      - series: 'trimtab_baseline_mae{job="trimtab", instance="b", model="bad", window="recent", baseline="last_label"}'
        values: 1x45
      - {series: 'trimtab_scored_labels{job="trimtab", instance="a", model="bad", window="recent"}', values: 20x45}
      - {series: 'trimtab_scored_labels{job="trimtab", instance="b", model="bad", window="recent"}', values: 20x45}
      - {series: 'trimtab_mae{job="trimtab", instance="a", model="close", window="recent"}', values: 1.1x45}
      - series: 'trimtab_baseline_mae{job="trimtab", instance="a", model="close", window="recent", baseline="last_label"}'
        values: 1x45
      - {series: 'trimtab_scored_labels{job="trimtab", instance="a", model="close", window="recent"}', values: 100x45}
      - {series: 'trimtab_mae{job="trimtab", instance="a", model="new", window="recent"}', values: 9x45}
      - series: 'trimtab_baseline_mae{job="trimtab", instance="a", model="new", window="recent", baseline="last_label"}'
        values: 1x45
      - {series: 'trimtab_scored_labels{job="trimtab", instance="a", model="new", window="recent"}', values: 19x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabWorseThanBaseline
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: info}
            exp_annotations:
              summary: bad lately does worse than holding the last lab result.
              description: Rely on the lab for now. Look for a faulty sensor, a wrong lab result or a wrong dead time.
      - {eval_time: 1m, alertname: TrimtabWorseThanBaseline}
      - {eval_time: 41m, alertname: TrimtabWorseThanBaseline}

  - name: a classifier is worse than the last label
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_accuracy{job="trimtab", instance="a", model="bad", window="recent"}', values: 0.8x45}
      - {series: 'trimtab_accuracy{job="trimtab", instance="b", model="bad", window="recent"}', values: 0.8x45}
      - series: 'trimtab_baseline_accuracy{job="trimtab", instance="a", model="bad", window="recent", baseline="last_label"}'
        values: 0.9x45
      - series: 'trimtab_baseline_accuracy{job="trimtab", instance="b", model="bad", window="recent", baseline="last_label"}'
        values: 0.9x45
      - {series: 'trimtab_scored_labels{job="trimtab", instance="a", model="bad", window="recent"}', values: 100x45}
      - {series: 'trimtab_scored_labels{job="trimtab", instance="b", model="bad", window="recent"}', values: 100x45}
      - {series: 'trimtab_accuracy{job="trimtab", instance="a", model="close", window="recent"}', values: 0.98x45}
      - series: 'trimtab_baseline_accuracy{job="trimtab", instance="a", model="close", window="recent", baseline="last_label"}'
        values: 1x45
      - {series: 'trimtab_scored_labels{job="trimtab", instance="a", model="close", window="recent"}', values: 100x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabWorseThanBaseline
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: info}
            exp_annotations:
              summary: bad lately does worse than holding the last lab result.
              description: Rely on the lab for now. Look for a faulty sensor, a wrong lab result or a wrong dead time.
      - {eval_time: 1m, alertname: TrimtabWorseThanBaseline}
      - {eval_time: 41m, alertname: TrimtabWorseThanBaseline}

  - name: a tag is frozen
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_tag_frozen{job="trimtab", instance="a", model="bad", tag="TI104"}', values: 1x45}
      - {series: 'trimtab_tag_frozen{job="trimtab", instance="b", model="bad", tag="TI104"}', values: 1x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabFrozenTag
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: warning, tag: TI104}
            exp_annotations:
              summary: TI104 has stopped moving, so bad does not learn.
              description: Check the sensor and its interface. If it may stand still, add it to input.frozen_exempt.
      - {eval_time: 1m, alertname: TrimtabFrozenTag}
      - {eval_time: 41m, alertname: TrimtabFrozenTag}

  - name: labels are overdue
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_rows_since_label{job="trimtab", instance="a", model="bad"}', values: 201x45}
      - {series: 'trimtab_rows_since_label{job="trimtab", instance="b", model="bad"}', values: 201x45}
      - {series: 'trimtab_labels_overdue_after_rows{job="trimtab", instance="a", model="bad"}', values: 200x45}
      - {series: 'trimtab_labels_overdue_after_rows{job="trimtab", instance="b", model="bad"}', values: 200x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="a", model="bad", mode="adapting"}', values: 1x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="b", model="bad", mode="adapting"}', values: 1x45}
      - {series: 'trimtab_rows_since_label{job="trimtab", instance="a", model="timely"}', values: 200x45}
      - {series: 'trimtab_labels_overdue_after_rows{job="trimtab", instance="a", model="timely"}', values: 200x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="a", model="timely", mode="adapting"}', values: 1x45}
      - {series: 'trimtab_rows_since_label{job="trimtab", instance="a", model="carried"}', values: 201x45}
      - {series: 'trimtab_labels_overdue_after_rows{job="trimtab", instance="a", model="carried"}', values: 200x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="a", model="carried", mode="label_free"}', values: 1x45}
      - {series: 'trimtab_needs_labels{job="trimtab", instance="a", model="carried"}', values: 0x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabLabelsOverdue
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: warning}
            exp_annotations:
              summary: bad has had no label for 201 rows.
              description: Its accuracy is unknown. Check the link to the lab, or take a sample.
      - {eval_time: 1m, alertname: TrimtabLabelsOverdue}
      - {eval_time: 41m, alertname: TrimtabLabelsOverdue}

  - name: a classifier carries on without labels
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_rows_since_label{job="trimtab", instance="a", model="bad"}', values: 201x45}
      - {series: 'trimtab_rows_since_label{job="trimtab", instance="b", model="bad"}', values: 201x45}
      - {series: 'trimtab_labels_overdue_after_rows{job="trimtab", instance="a", model="bad"}', values: 200x45}
      - {series: 'trimtab_labels_overdue_after_rows{job="trimtab", instance="b", model="bad"}', values: 200x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="a", model="bad", mode="label_free"}', values: 1x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="b", model="bad", mode="label_free"}', values: 1x45}
      - {series: 'trimtab_needs_labels{job="trimtab", instance="a", model="bad"}', values: 0x45}
      - {series: 'trimtab_needs_labels{job="trimtab", instance="b", model="bad"}', values: 0x45}
      - {series: 'trimtab_rows_since_label{job="trimtab", instance="a", model="asking"}', values: 201x45}
      - {series: 'trimtab_labels_overdue_after_rows{job="trimtab", instance="a", model="asking"}', values: 200x45}
      - {series: 'trimtab_model_mode{job="trimtab", instance="a", model="asking", mode="label_free"}', values: 1x45}
      - {series: 'trimtab_needs_labels{job="trimtab", instance="a", model="asking"}', values: 1x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabAdaptingWithoutLabels
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: info}
            exp_annotations:
              summary: bad has had no label for 201 rows, and adapts without.
              description: Send a few samples to the lab when you can, to confirm that it is still right.
      - {eval_time: 1m, alertname: TrimtabAdaptingWithoutLabels}
      - {eval_time: 41m, alertname: TrimtabAdaptingWithoutLabels}

  - name: a sensor drifts
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_alarm{job="trimtab", instance="a", model="bad", alarm="tag", tag="TI104"}', values: 1x45}
      - {series: 'trimtab_alarm{job="trimtab", instance="b", model="bad", alarm="tag", tag="TI104"}', values: 1x45}
      - {series: 'trimtab_alarm{job="trimtab", instance="a", model="calm", alarm="tag"}', values: 0x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabSensorDrift
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: info, tag: TI104}
            exp_annotations:
              summary: TI104 disagrees with the other inputs of bad.
              description: Check that sensor. If it reads true, the process has changed, so take a lab sample.
      - {eval_time: 1m, alertname: TrimtabSensorDrift}
      - {eval_time: 41m, alertname: TrimtabSensorDrift}

  - name: the inputs drift
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_alarm{job="trimtab", instance="a", model="bad", alarm="t2"}', values: 1x45}
      - {series: 'trimtab_alarm{job="trimtab", instance="b", model="bad", alarm="t2"}', values: 1x45}
      - {series: 'trimtab_alarm{job="trimtab", instance="a", model="bad", alarm="spe"}', values: 1x45}
      - {series: 'trimtab_alarm{job="trimtab", instance="b", model="bad", alarm="spe"}', values: 1x45}
      - {series: 'trimtab_alarm{job="trimtab", instance="a", model="calm", alarm="t2"}', values: 0x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabInputDrift
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: info}
            exp_annotations:
              summary: The inputs of bad are unlike those it learned from.
              description: Its predictions may still be right. Take a lab sample to find out.
      - {eval_time: 1m, alertname: TrimtabInputDrift}
      - {eval_time: 41m, alertname: TrimtabInputDrift}

  - name: errors rise
    interval: 1m
    input_series:
      - *shutdown
      - {series: 'trimtab_alarm{job="trimtab", instance="a", model="bad", alarm="error"}', values: 1x45}
      - {series: 'trimtab_alarm{job="trimtab", instance="b", model="bad", alarm="error"}', values: 1x45}
      - {series: 'trimtab_alarm{job="trimtab", instance="a", model="calm", alarm="error"}', values: 0x45}
    alert_rule_test:
      - eval_time: 40m
        alertname: TrimtabErrorRising
        exp_alerts:
          - exp_labels: {job: trimtab, model: bad, severity: info}
            exp_annotations:
              summary: The errors of bad have grown.
              description: Check the lab and the process.
      - {eval_time: 1m, alertname: TrimtabErrorRising}
      - {eval_time: 41m, alertname: TrimtabErrorRising}

  - name: one replica goes down, then the other, in a shutdown too
    interval: 1m
    input_series:
      - {series: 'up{job="trimtab", instance="a"}', values: 1x20 0x20}
      - {series: 'up{job="trimtab", instance="b"}', values: 1x5 0x35}
      - {series: 'trimtab_running{job="trimtab", instance="a", model="bad"}', values: 0x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5m}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TrimtabReplicaDown", instance="b"}', value: 1}]
      - &down
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{alertname="TrimtabDown"}', value: 1}]

  - name: there is no replica to scrape
    interval: 1m
    promql_expr_test: [*down]

  - name: a connector stops, and one that is not in use stays quiet
    interval: 1m
    input_series:
      - {series: 'up{job="trimtab", instance="a"}', values: 1x30}
      - {series: 'up{job="trimtab-connector", instance="stopped"}', values: 1x5 0x25}
      - {series: 'up{job="trimtab-connector", instance="unused"}', values: 0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5m}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TrimtabConnectorDown", instance="stopped"}', value: 1}]

  - name: sources and sinks fail, fall behind or refuse a file
    interval: 1m
    input_series:
      - {series: 'up{job="trimtab", instance="a"}', values: 1x60}
      - {series: 'trimtab_feed_stale_after_seconds{model="c4"}', values: 900x60}
      - {series: 'trimtab_feed_age_seconds{model="c4"}', values: 60x40 1000x20}
      - {series: 'trimtab_connector_up{role="sink", name="refused"}', values: 1x5 0x55}
      - {series: 'trimtab_connector_lag_seconds{role="sink", name="refused"}', values: 60+60x60}
      - {series: 'trimtab_connector_up{role="source", name="hiccup"}', values: 1x35 0 0 0 1x22}
      - {series: 'trimtab_connector_lag_seconds{role="sink", name="hung"}', values: 60+60x60}
      - {series: 'trimtab_connector_lag_seconds{role="sink", name="well"}', values: 60x60}
      - {series: 'trimtab_connector_lag_seconds{role="source", name="lab"}', values: 30000+60x60}
      - {series: 'trimtab_connector_files_set_aside_total{role="source", name="lab"}', values: 0x20 1x40}
      - {series: 'trimtab_connector_files_set_aside_total{role="source", name="long ago"}', values: 3x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 5m}
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="TrimtabConnectorFailing", name="refused"}', value: 1}
          - {labels: '{alertname="TrimtabSinkBehind", name="hung"}', value: 1}
          - {labels: '{alertname="TrimtabFileRefused", name="lab"}', value: 1}
      - {expr: 'ALERTS{alertname="TrimtabSinkBehind"}', eval_time: 50m}
