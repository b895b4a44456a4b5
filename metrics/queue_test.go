package metrics_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/queue"
)

func TestQueueGaugesAndOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		q := Must(queue.New(queue.Config{Name: "exports", Backend: queue.NewMemory(), MaxConcurrent: 1, Options: scupper.Options{Observer: Must(metrics.New(registry, metrics.Config{}))}}))
		registry.MustRegister(metrics.Queue(q))
		for _, payload := range []string{"fail", "slow", "slow"} {
			Must(q.Enqueue(t.Context(), queue.Work{Payload: []byte(payload)}))
		}
		ctx, stop := context.WithCancel(t.Context())
		go q.Run(ctx, func(_ context.Context, job queue.Job) error {
			if string(job.Payload) == "fail" {
				return queue.Permanent(errors.New("no"))
			}
			<-ctx.Done()
			return nil
		})
		time.Sleep(3 * time.Second)
		page := Serve(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), Request("GET /metrics")).Body.String()
		stop()
		for _, line := range []string{
			`depth{queue="exports"} 2`, `running{queue="exports"} 1`, `dead_letters{queue="exports"} 1`,
			`oldest_age_seconds{queue="exports"} 3`, `attempts_total{outcome="dead",queue="exports"} 1`,
		} {
			Equal(t, line, strings.Contains(page, "scupper_queue_"+line+"\n"), true)
		}
	})
}
