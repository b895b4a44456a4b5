clients: direct        # behind proxies: {header: X-Forwarded-For, trusted: [10.0.0.0/24]}
limit: 20/s burst 40
timeout: 1s
routes:
  # Each of these has a quota of its own, so a flood of searches cannot spend the one for paying.
  GET /search: {limit: 10/s burst 15, stale: shared}
  POST /checkout: {limit: 5/s burst 10, user_limit: 30/min, priority: critical, timeout: 3s}
  POST /login: {limit: 20/min, priority: high}
login: {route: POST /login, account: account, failures: [401], per_account: 5/15m}
hosts:
  default: {concurrency: 4} # the recommender may hold 4 of the database's 10 connections
