clients: direct
limit: 20/s burst 40
timeout: 10s
routes:
  GET /api/search: {limit: 5/s burst 10, concurrency: 20}
  POST /api/checkout: {priority: critical}
  GET /api/events: {stream: true}
  /reports/: {priority: low, timeout: 1m}
login: {route: POST /login, account: email, failures: [401]}
hosts:
  default: {attempts: 2, concurrency: 200}
