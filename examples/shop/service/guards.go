package service

import (
	"net/http"
	"time"

	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
	"github.com/scupper-go/scupper/store"
)

// protect returns the shop's guards. What they enforce is in scupper.yaml.
func protect(config Config, builtIn *policy.Policy, shared store.Store, measure stack.Metrics) (*stack.Stack, error) {
	return stack.New(stack.Config{
		Name: "shop", PolicyFile: config.PolicyFile, Policy: builtIn, Store: shared,
		Metrics: measure, Logger: config.Logger, Authorize: operator(config.Operator), DrainDelay: config.DrainDelay,
		MaxAuto: degrade.LevelReadOnly, Signals: []degrade.Signal{degrade.Latency(0.99, 300*time.Millisecond, 2*time.Minute)},
	})
}

// customer names the account that a request is logged in to. The shop has no plans.
func customer(r *http.Request) (account, plan string) {
	account, _ = r.Context().Value(accountKey{}).(string)
	return account, ""
}
