# Prometheus alert rules for bwhy's metrics. docs/monitoring.md explains them.
# The thresholds are starting points: change them to suit the size of your cluster.
groups:
  - name: bwhy
    rules:
      - alert: BwhyFiguresMissing
        expr: absent(bwhy_sweep_timestamp_seconds)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Prometheus gets no figures from bwhy.

      # node_exporter goes on serving the last file after `bwhy watch` has stopped.
      - alert: BwhyFiguresStale
        expr: time() - bwhy_sweep_timestamp_seconds > 15 * 60
        labels:
          severity: warning
        annotations:
          summary: bwhy's figures are over 15 minutes old. Is `bwhy watch` running?

      - alert: BwhySourceUnreadable
        expr: bwhy_source_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: bwhy cannot read the source {{ $labels.source }}, and may miss stuck jobs. `bwhy sweep` says why.

      - alert: BwhyLicenseServerDown
        expr: bwhy_license_server_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The license server {{ $labels.server }}, or one of its vendor daemons, is down.

      # No operator can mend a job that someone suspended on purpose, or whose cause is unknown.
      - alert: BwhySlotsWasted
        expr: bwhy_wasted_slot_seconds{cause!~"suspended-user|undetermined"} / 3600 > 100
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Jobs stuck on {{ $labels.cause }} have wasted {{ $value | printf "%.0f" }} slot-hours. Run `bwhy sweep`.

      - alert: BwhyLicenseQueue
        expr: bwhy_license_queued_requests > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Requests for {{ $labels.feature }} have queued at {{ $labels.server }} for 30 minutes.

      # The setting expiry_days says how far ahead this looks.
      - alert: BwhyLicenseExpires
        expr: bwhy_license_features_expiring > 0
        labels:
          severity: warning
        annotations:
          summary: Licenses on {{ $labels.server }} expire soon. `bwhy licenses` says which.
