// Package deploy holds configuration for running the example shop behind nginx, on
// Kubernetes and under Prometheus, and the tests that check it. See docs/deploy.md.
package deploy
