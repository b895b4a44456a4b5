// Shoppers browse while one client floods the search. The run fails if the
// shoppers suffer, or if the flood gets through.
//
//   go run ./examples/shop -proxies 127.0.0.1/32
//   k6 run --no-usage-report examples/deploy/k6/load.js
//
// One machine plays every client by setting X-Forwarded-For, so the shop must
// trust it as a proxy.
import http from 'k6/http';
import exec from 'k6/execution';
import { Rate } from 'k6/metrics';

const base = __ENV.BASE_URL || 'http://127.0.0.1:8080';
const duration = __ENV.DURATION || '1m';
const p95 = __ENV.P95_MS || 250;

const floodLimited = new Rate('flood_limited');
const floodFailed = new Rate('flood_failed');

// Requests arrive at a fixed rate, so a slow server does not get less of them.
function arrivals(name, rate) {
  return { executor: 'constant-arrival-rate', exec: name, rate, timeUnit: '1s', duration, preAllocatedVUs: rate / 2 };
}

export const options = {
  discardResponseBodies: true,
  scenarios: { normal: arrivals('shop', 20), abusive: arrivals('flood', 100) },
  thresholds: {
    'http_req_failed{scenario:normal}': ['rate<0.01'],
    'http_req_duration{scenario:normal}': [`p(95)<${p95}`],
    flood_limited: ['rate>0.5'],
    flood_failed: ['rate<0.01'],
  },
};

const pages = ['/products', '/products/2', '/search?q=anchor'];

function get(path, address) {
  return http.get(base + path, { headers: { 'X-Forwarded-For': address } });
}

export function shop() {
  const n = exec.scenario.iterationInTest;
  get(pages[n % pages.length], `198.51.100.${1 + (n % 50)}`);
}

export function flood() {
  const { status, headers } = get('/search?q=rope', '203.0.113.9');
  const refused = (status === 429 || status === 503) && 'Retry-After' in headers;
  floodLimited.add(status === 429);
  floodFailed.add(status !== 200 && !refused);
}
