# Two hours at 10 requests a second, and the same hours a week later, in coarse steps.
rule_files: [recording.yml, alerts.yml]
evaluation_interval: 20m
group_eval_order: [scupper-recording, scupper-alerts]
tests:
  - name: twice last week
    interval: 2m
    input_series:
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="200",refused="false"}', values: 0+1200x60 _x4949 0+2400x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 169h
        exp_samples: []
  - name: four times last week
    interval: 2m
    input_series:
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="200",refused="false"}', values: 0+1200x60 _x4949 0+4800x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 169h
        exp_samples:
          - {labels: '{alertname="ScupperTrafficHigh"}', value: 1}
  - name: a fifth of last week
    interval: 2m
    input_series:
      - {series: 'scupper_http_requests_total{job="shop",route="GET /search",code="200",refused="false"}', values: 0+1200x60 _x4949 0+240x120}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 169h
        exp_samples:
          - {labels: '{alertname="ScupperTrafficLow"}', value: 1}
