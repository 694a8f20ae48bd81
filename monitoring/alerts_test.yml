# Run with: promtool test rules monitoring/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: figures that never came
    interval: 1m
    input_series:
      - {series: up, values: 1x20}
    alert_rule_test:
      - {alertname: BwhyFiguresMissing, eval_time: 5m}
      - alertname: BwhyFiguresMissing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus gets no figures from bwhy.

  - name: a watcher that stops after ten minutes
    interval: 1m
    input_series:
      - {series: bwhy_sweep_timestamp_seconds, values: 0+60x10 600x30}
    alert_rule_test:
      - {alertname: BwhyFiguresMissing, eval_time: 30m}
      - {alertname: BwhyFiguresStale, eval_time: 20m}
      - alertname: BwhyFiguresStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: bwhy's figures are over 15 minutes old. Is `bwhy watch` running?

  - name: sources that fail for good, and one that fails once
    interval: 1m
    input_series:
      - {series: 'bwhy_source_up{source="jobs"}', values: 0x20}
      - {series: 'bwhy_source_up{source="hosts"}', values: 1x15 0 1x4}
      - {series: 'bwhy_license_server_up{server="27000@a"}', values: 0x20}
      - {series: 'bwhy_license_server_up{server="27000@b"}', values: 1x15 0 1x4}
    alert_rule_test:
      - alertname: BwhySourceUnreadable
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, source: jobs}
            exp_annotations:
              summary: bwhy cannot read the source jobs, and may miss stuck jobs. `bwhy sweep` says why.
      - alertname: BwhyLicenseServerDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, server: 27000@a}
            exp_annotations:
              summary: The license server 27000@a, or one of its vendor daemons, is down.

  - name: waste that is large, small, and chosen
    interval: 1m
    input_series:
      - {series: 'bwhy_wasted_slot_seconds{cause="io-hang"}', values: 720000x20}
      - {series: 'bwhy_wasted_slot_seconds{cause="disk-full"}', values: 7200x20}
      - {series: 'bwhy_wasted_slot_seconds{cause="suspended-user"}', values: 720000x20}
    alert_rule_test:
      - alertname: BwhySlotsWasted
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, cause: io-hang}
            exp_annotations:
              summary: Jobs stuck on io-hang have wasted 200 slot-hours. Run `bwhy sweep`.

  - name: a queue that lasts, and one that clears
    interval: 1m
    input_series:
      - {series: 'bwhy_license_queued_requests{feature="Solver",server="27000@a"}', values: 3x40}
      - {series: 'bwhy_license_queued_requests{feature="Viewer",server="27000@a"}', values: 3x20 0 3x20}
    alert_rule_test:
      - alertname: BwhyLicenseQueue
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, feature: Solver, server: 27000@a}
            exp_annotations:
              summary: Requests for Solver have queued at 27000@a for 30 minutes.

  - name: one server with licenses that expire
    interval: 1m
    input_series:
      - {series: 'bwhy_license_features_expiring{server="27000@a"}', values: 2x5}
      - {series: 'bwhy_license_features_expiring{server="27000@b"}', values: 0x5}
    alert_rule_test:
      - alertname: BwhyLicenseExpires
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, server: 27000@a}
            exp_annotations:
              summary: Licenses on 27000@a expire soon. `bwhy licenses` says which.
