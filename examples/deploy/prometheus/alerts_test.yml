# Each case lists every alert that fires, so it also shows that no other does.
rule_files: [recording.yml, alerts.yml]
evaluation_interval: 1m
group_eval_order: [scupper-recording, scupper-alerts]
tests:
  - name: everything just within its threshold
    interval: 1m
    input_series:
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="200",refused="false"}', values: 0+760x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="500",refused="false"}', values: 0+10x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="503",refused="true"}', values: 0+40x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="429",refused="true"}', values: 0+190x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="0.25"}', values: 0+960x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="0.5"}', values: 0+995x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="1"}', values: 0+1000x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="+Inf"}', values: 0+1000x30}
      - {series: 'scupper_http_request_duration_seconds_count{job="shop",route="GET /search"}', values: 0+1000x30}
      - {series: 'scupper_store_duration_seconds_bucket{job="shop",store="redis",le="0.025"}', values: 0+995x30}
      - {series: 'scupper_store_duration_seconds_bucket{job="shop",store="redis",le="0.1"}', values: 0+1000x30}
      - {series: 'scupper_store_duration_seconds_bucket{job="shop",store="redis",le="+Inf"}', values: 0+1000x30}
      - {series: 'scupper_store_errors_total{job="shop",store="redis"}', values: 3x30}
      - {series: 'scupper_state{job="shop",guard="redis",state="outage"}', values: 0x30}
      - {series: 'scupper_state{job="shop",guard="partner",state="open"}', values: 0x30}
      - {series: 'scupper_state{job="shop",guard="shop",state="read_only"}', values: 0x30}
      - {series: 'scupper_queue_oldest_age_seconds{job="shop",queue="exports"}', values: 290x30}
      - {series: 'scupper_queue_dead_letters{job="shop",queue="exports"}', values: 0x30}
      - {series: 'up{job="shop",instance="0"}', values: 1x30}
      - {series: 'up{job="shop",instance="1"}', values: 1x30}
      - {series: 'up{job="shop",instance="2"}', values: 1x30}
      - {series: 'up{job="shop",instance="3"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
  - name: a quiet service, whatever its probes do
    interval: 1m
    input_series:
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="500",refused="false"}', values: 0+5x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="503",refused="true"}', values: 0+5x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="429",refused="true"}', values: 0+5x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /readyz",code="503",refused="false"}', values: 0+600x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="0.25"}', values: 0+0x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="0.5"}', values: 0+0x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="1"}', values: 0+5x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="+Inf"}', values: 0+5x30}
      - {series: 'scupper_http_request_duration_seconds_count{job="shop",route="GET /search"}', values: 0+5x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
  - name: shedding is not an application error
    interval: 1m
    input_series:
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="200",refused="false"}', values: 0+940x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="503",refused="true"}', values: 0+60x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperShedding"}', value: 1}
  - name: a refused flood does not hide errors
    interval: 1m
    input_series:
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="200",refused="false"}', values: 0+970x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="500",refused="false"}', values: 0+30x30}
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="429",refused="true"}', values: 0+90000x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperRateLimiting"}', value: 1}
          - {labels: '{alertname="ScupperApplicationErrors"}', value: 1}
  - name: a slow route beside a busy quick one
    interval: 1m
    input_series:
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="0.25"}', values: 0+900x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="0.5"}', values: 0+1000x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="1"}', values: 0+1000x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="+Inf"}', values: 0+1000x30}
      - {series: 'scupper_http_request_duration_seconds_count{job="shop",route="GET /search"}', values: 0+1000x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /products",le="0.25"}', values: 0+90000x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /products",le="0.5"}', values: 0+90000x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /products",le="1"}', values: 0+90000x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /products",le="+Inf"}', values: 0+90000x30}
      - {series: 'scupper_http_request_duration_seconds_count{job="shop",route="GET /products"}', values: 0+90000x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperSlowP95"}', value: 1}
  - name: a slow tail
    interval: 1m
    input_series:
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="0.25"}', values: 0+970x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="0.5"}', values: 0+970x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="1"}', values: 0+1000x30}
      - {series: 'scupper_http_request_duration_seconds_bucket{job="shop",route="GET /search",le="+Inf"}', values: 0+1000x30}
      - {series: 'scupper_http_request_duration_seconds_count{job="shop",route="GET /search"}', values: 0+1000x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperSlowP99"}', value: 1}
  - name: Redis is down
    interval: 1m
    input_series:
      - {series: 'scupper_state{job="shop",guard="redis",state="outage"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperStoreOutage"}', value: 1}
  - name: Redis is slow and fails now and then
    interval: 1m
    input_series:
      - {series: 'scupper_store_duration_seconds_bucket{job="shop",store="redis",le="0.025"}', values: 0+950x30}
      - {series: 'scupper_store_duration_seconds_bucket{job="shop",store="redis",le="0.1"}', values: 0+1000x30}
      - {series: 'scupper_store_duration_seconds_bucket{job="shop",store="redis",le="+Inf"}', values: 0+1000x30}
      - {series: 'scupper_store_errors_total{job="shop",store="redis"}', values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperStoreSaturated"}', value: 1}
          - {labels: '{alertname="ScupperStoreErrors"}', value: 1}
  - name: a breaker that keeps probing
    interval: 1m
    input_series:
      - {series: 'scupper_state{job="shop",guard="partner",state="open"}', values: 1x18 0 1x10}
      - {series: 'scupper_state{job="shop",guard="partner",state="half_open"}', values: 0x18 1 0x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperBreakerOpen"}', value: 1}
  - name: stale
    interval: 1m
    input_series:
      - {series: 'scupper_state{job="shop",guard="shop",state="stale"}', values: 1x30}
      - {series: 'scupper_state{job="shop",guard="shop",state="read_only"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperDegraded"}', value: 1}
  - name: read-only
    interval: 1m
    input_series:
      - {series: 'scupper_state{job="shop",guard="shop",state="stale"}', values: 0x30}
      - {series: 'scupper_state{job="shop",guard="shop",state="read_only"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperDegraded"}', value: 1}
          - {labels: '{alertname="ScupperReadOnly"}', value: 1}
  - name: a queue in trouble
    interval: 1m
    input_series:
      - {series: 'scupper_queue_oldest_age_seconds{job="shop",queue="exports"}', values: 310x30}
      - {series: 'scupper_queue_dead_letters{job="shop",queue="exports"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperQueueOld"}', value: 1}
          - {labels: '{alertname="ScupperDeadLetters"}', value: 1}
  - name: a third of the replicas down
    interval: 1m
    input_series:
      - {series: 'up{job="shop",instance="0"}', values: 1x30}
      - {series: 'up{job="shop",instance="1"}', values: 1x30}
      - {series: 'up{job="shop",instance="2"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ScupperReplicasDown"}', value: 1}
