# Health probes are left out: on a quiet service they would dilute every ratio.
groups:
  - name: scupper-recording
    rules:
      - record: job:scupper_requests:rate5m
        expr: sum by (job) (rate(scupper_http_requests_total{route!~"GET /(healthz|readyz)"}[5m]))
      - record: job:scupper_goodput:rate5m
        expr: sum by (job) (rate(scupper_http_goodput_total{route!~"GET /(healthz|readyz)"}[5m]))
      # The hour around this time a week ago. Prometheus must keep at least 8 days.
      - record: job:scupper_requests:last_week
        expr: avg_over_time(job:scupper_requests:rate5m[1h] offset 167h30m)
      - record: job_code:scupper_refusals:ratio5m
        expr: |
          sum by (job, code) (rate(scupper_http_requests_total{refused="true",route!~"GET /(healthz|readyz)"}[5m]))
          / on (job) group_left job:scupper_requests:rate5m
      # A share of what was admitted, so that a refused flood cannot hide the errors.
      - record: job:scupper_errors:ratio5m
        expr: |
          sum by (job) (rate(scupper_http_requests_total{refused="false",code=~"5..",route!~"GET /(healthz|readyz)"}[5m]))
          / sum by (job) (rate(scupper_http_requests_total{refused="false",route!~"GET /(healthz|readyz)"}[5m]))
      - record: job_route:scupper_timed_requests:rate5m
        expr: sum by (job, route) (rate(scupper_http_request_duration_seconds_count[5m]))
      - record: job_route:scupper_latency_seconds:p95
        expr: histogram_quantile(0.95, sum by (job, route, le) (rate(scupper_http_request_duration_seconds_bucket[5m])))
      - record: job_route:scupper_latency_seconds:p99
        expr: histogram_quantile(0.99, sum by (job, route, le) (rate(scupper_http_request_duration_seconds_bucket[5m])))
      - record: job_store:scupper_store_seconds:p99
        expr: histogram_quantile(0.99, sum by (job, store, le) (rate(scupper_store_duration_seconds_bucket[5m])))
      # 0 is normal, 1 stale, 2 reduced and 3 read-only, on the replica that is furthest along.
      - record: job_guard:scupper_level:max
        expr: |
          max by (job, guard) (
            1 * (scupper_state{state="stale"} > bool 0)
            or 2 * (scupper_state{state="reduced"} > bool 0)
            or 3 * (scupper_state{state="read_only"} > bool 0)
          )
