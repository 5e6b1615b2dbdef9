# Prometheus rules for moonfit. List this file under `rule_files`.
groups:
  - name: moonfit
    rules:
      # `increase` misses the first count of a series, which for a nightly batch is the only one. So
      # the whole count stands if the service started within the hour, or if a scrape of an hour ago
      # lacked the series. Where there was no such scrape, nothing shows that a series is new.
      - record: instance:moonfit_started:within1h
        expr: moonfit_start_time_seconds > time() - 3600
      - record: instance:moonfit_unscraped:offset1h
        expr: moonfit_start_time_seconds unless moonfit_start_time_seconds offset 1h

      - record: model:moonfit_rows:increase1h
        expr: >
          sum by (job, model) (
            (moonfit_model_rows_total and on (job, instance) instance:moonfit_started:within1h)
            or (
              moonfit_model_rows_total unless moonfit_model_rows_total offset 1h
              unless on (job, instance) instance:moonfit_unscraped:offset1h
            )
            or increase(moonfit_model_rows_total[1h])
          )
      - record: model_code:moonfit_warned_rows:increase1h
        expr: >
          sum by (job, model, code) (
            (moonfit_model_warned_rows_total and on (job, instance) instance:moonfit_started:within1h)
            or (
              moonfit_model_warned_rows_total unless moonfit_model_warned_rows_total offset 1h
              unless on (job, instance) instance:moonfit_unscraped:offset1h
            )
            or increase(moonfit_model_warned_rows_total[1h])
          )
      - record: model_code:moonfit_warned_rows:share1h
        expr: >
          model_code:moonfit_warned_rows:increase1h
          / on (job, model) group_left () (model:moonfit_rows:increase1h >= 20)

      - alert: MoonfitColumnGoesMissing
        expr: model_code:moonfit_warned_rows:share1h{code="many_gaps"} > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: >-
            A column that {{ $labels.model }} leans on was empty in
            {{ $value | humanizePercentage }} of the last hour's rows.

      - alert: MoonfitUnfamiliarRows
        expr: model_code:moonfit_warned_rows:share1h{code!="many_gaps"} > 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.model }} warned of {{ $labels.code }} in
            {{ $value | humanizePercentage }} of the last hour's rows.

      - alert: MoonfitModelInTrouble
        expr: max by (job, model) (moonfit_model_trouble) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} has drifted or decayed. `moonfit monitor` says how."

      - alert: MoonfitModelGoesQuiet
        expr: >
          sum by (job, model) (increase(moonfit_model_rows_total[6h] offset 1d)) >= 1000
          unless sum by (job, model) (increase(moonfit_model_rows_total[12h])) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} was busy a day ago, and has answered no row for 12 hours."

      - alert: MoonfitTrainingFailed
        expr: >
          sum by (job) (
            increase(moonfit_jobs_total{status="failed"}[1h]) > 0
            or (
              moonfit_jobs_total{status="failed"}
              and on (job, instance) instance:moonfit_started:within1h
            )
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: A training failed in the last hour. GET /jobs has the cause.

      - alert: MoonfitServerErrors
        expr: >
          sum by (job) (rate(moonfit_requests_total{status=~"5.."}[5m]))
          / sum by (job) (rate(moonfit_requests_total[5m])) > 0.01
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a server error."
