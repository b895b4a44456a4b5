package service

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/queue/redisqueue"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/store"
)

// exports are too slow to make during a request, so they wait in a queue.
type exports struct {
	submit, status http.Handler
	close          func() error
}

const exportTime = 500 * time.Millisecond

func newExports(config Config, guards *stack.Stack, shared store.Store, registry prometheus.Registerer, db *database) (*exports, error) {
	backend, release := queue.NewMemory(), func() error { return nil }
	if config.Redis != nil {
		onRedis, err := redisqueue.New(config.Redis, redisqueue.Config{Name: "exports", Prefix: "shop"})
		if err != nil {
			return nil, err
		}
		backend, release = onRedis, onRedis.Close
	}
	account, options := keyfunc.Context(accountKey{}), scupper.Options{Observer: guards.Guards().Observer}
	jobs, err1 := queue.New(queue.Config{
		Name: "exports", Backend: backend, Options: options, MaxConcurrent: 2, MaxDepth: 100,
		Key: account, MaxPerTenant: 2, Tenant: func(r *http.Request) string { return tenant(account(r)) },
	})
	quota, err2 := ratelimit.New(ratelimit.Config{
		Name: "exporters", Options: options, Store: shared,
		Rules: []ratelimit.Rule{{
			Name: "exports", Key: account, Limit: ratelimit.Limit{Count: 1, Per: time.Minute},
			ChargeIf: func(status int) bool { return status == http.StatusAccepted },
		}},
	})
	err := errors.Join(err1, err2)
	if err == nil {
		err = errors.Join(guards.Console().Add(quota), guards.Console().AddQueue(jobs))
	}
	if err != nil {
		return nil, errors.Join(err, release())
	}
	registry.MustRegister(metrics.Queue(jobs))

	ctx, stop := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	workers.Go(func() {
		jobs.Run(ctx, func(ctx context.Context, _ queue.Job) error { return db.query(ctx, exportTime) })
	})
	return &exports{submit: quota.Handler(jobs.SubmitHandler("/exports")), status: jobs.StatusHandler(), close: func() error {
		stop()
		workers.Wait()
		return release()
	}}, nil
}

// tenant is the domain of an account's name, or the whole name if it has none.
func tenant(account string) string { return account[strings.LastIndexByte(account, '@')+1:] }
