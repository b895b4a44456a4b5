# The thresholds are starting points. Ratios alert only above one request a second.
groups:
  - name: scupper-alerts
    rules:
      - alert: ScupperShedding
        expr: job_code:scupper_refusals:ratio5m{code="503"} > 0.05 and on (job) job:scupper_requests:rate5m > 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.job }} refuses {{ $value | humanizePercentage }} of requests with 503"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#overload
      - alert: ScupperRateLimiting
        expr: job_code:scupper_refusals:ratio5m{code="429"} > 0.2 and on (job) job:scupper_requests:rate5m > 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.job }} refuses {{ $value | humanizePercentage }} of requests with 429"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#many-429s
      - alert: ScupperApplicationErrors
        expr: job:scupper_errors:ratio5m > 0.02 and on (job) job:scupper_requests:rate5m > 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests that {{ $labels.job }} admits fail"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#application-errors
      # Keep objectives on bounds of the histogram: between them a quantile is a guess.
      - alert: ScupperSlowP95
        expr: job_route:scupper_latency_seconds:p95 > 0.25 and job_route:scupper_timed_requests:rate5m > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "p95 of {{ $labels.route }} is {{ $value | humanizeDuration }}"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#slow-routes
      - alert: ScupperSlowP99
        expr: job_route:scupper_latency_seconds:p99 > 0.5 and job_route:scupper_timed_requests:rate5m > 1
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "p99 of {{ $labels.route }} is {{ $value | humanizeDuration }}"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#slow-routes
      - alert: ScupperStoreOutage
        expr: count by (job, guard) (scupper_state{state="outage"} > 0)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} replicas of {{ $labels.job }} cannot use their store"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#when-redis-fails
      # A quarter of the default timeout.
      - alert: ScupperStoreSaturated
        expr: job_store:scupper_store_seconds:p99 > 0.025
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "p99 of the store of {{ $labels.job }} is {{ $value | humanizeDuration }}"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#redis-is-slow
      # Catches repeated outages that are each too short for ScupperStoreOutage.
      - alert: ScupperStoreErrors
        expr: sum by (job, store) (rate(scupper_store_errors_total[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The store of {{ $labels.job }} keeps failing"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#redis-is-slow
      # Half-open counts, or each probe would restart the wait.
      - alert: ScupperBreakerOpen
        expr: sum by (job, guard) (scupper_state{state=~"open|half_open|forced_open"}) > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The breaker {{ $labels.guard }} of {{ $labels.job }} is open"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#a-breaker-is-open
      - alert: ScupperDegraded
        expr: job_guard:scupper_level:max > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.job }} is degraded to level {{ $value }}"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#the-service-is-degraded
      - alert: ScupperReadOnly
        expr: job_guard:scupper_level:max == 3
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.job }} takes no writes"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#the-service-is-degraded
      # A third of the default MaxAge, at which the queue refuses jobs.
      - alert: ScupperQueueOld
        expr: max by (job, queue) (scupper_queue_oldest_age_seconds) > 300
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The next job in {{ $labels.queue }} has waited {{ $value | humanizeDuration }}"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#the-queue-is-behind
      - alert: ScupperDeadLetters
        expr: max by (job, queue) (scupper_queue_dead_letters) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.queue }} has {{ $value }} dead letters"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#dead-letters
      - alert: ScupperTrafficHigh
        expr: job:scupper_requests:rate5m / job:scupper_requests:last_week > 3 and on (job) job:scupper_requests:rate5m > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.job }} has {{ $value | humanize }} times the traffic of a week ago"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#unusual-traffic
      - alert: ScupperTrafficLow
        expr: job:scupper_requests:rate5m / (job:scupper_requests:last_week > 1) < 0.3
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.job }} has {{ $value | humanizePercentage }} of the traffic of a week ago"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#unusual-traffic
      # Put the name of your own job here.
      - alert: ScupperReplicasDown
        expr: 1 - avg by (job) (up{job="shop"}) > 0.3
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the replicas of {{ $labels.job }} cannot be scraped"
          runbook_url: https://github.com/scupper-go/scupper/blob/main/docs/runbook.md#overload
