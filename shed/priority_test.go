package shed_test

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

func criticalIfPaying(r *http.Request) scupper.Priority {
	if r.URL.Path == "/pay" {
		return scupper.PriorityCritical
	}
	return scupper.PriorityNormal
}

func TestPriorityReachesTheHandlersContext(t *testing.T) {
	var seen scupper.Priority
	next := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen = scupper.PriorityFrom(r.Context()) })
	late := Must(shed.New(shed.Config{}))
	for name, h := range map[string]http.Handler{
		"Config.Priority": Must(shed.New(shed.Config{Priority: criticalIfPaying})).Handler(next),
		"Rank":            late.Handler(late.Rank(criticalIfPaying)(next)),
	} {
		Serve(h, Request("POST /pay"))
		Equal(t, name+" when paying", seen, scupper.PriorityCritical)
		Serve(h, Request("GET /"))
		Equal(t, name+" otherwise", seen, scupper.PriorityNormal)
	}
}

func TestSurgeOfSlowWorkIsLetInByStepsAndNotRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{Priority: criticalIfPaying}))
		h := s.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" {
				time.Sleep(time.Second)
			}
		}))
		defer stream(h, 10*ms, 5*time.Second, get("GET /"))() // a regular, for whose sake it is
		time.Sleep(3 * time.Second)
		var served atomic.Int32
		for range 1000 {
			go func() {
				if Serve(h, Request("GET /report")).Code == http.StatusOK {
					served.Add(1)
				}
			}()
		}
		time.Sleep(time.Millisecond)
		Equal(t, "most wait at first", s.Stats().Waiting > 500, true)
		began := time.Now()
		Serve(h, Request("POST /pay"))
		Equal(t, "time to pay", time.Since(began), time.Second)
		time.Sleep(time.Second)
		Equal(t, "served", served.Load(), 1000)
	})
}

func TestOneOddRequestDoesNotShedAHealthySurge(t *testing.T) {
	for name, odd := range map[string]struct {
		route           string
		takes, patience time.Duration
	}{
		"short deadline":        {"report", 100 * time.Millisecond, 150 * time.Millisecond},
		"slow on another route": {"lookup", 400 * time.Millisecond, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := Must(shed.New(shed.Config{Priority: criticalIfPaying}))
			do := func(ctx context.Context, route string, takes time.Duration) error {
				permit, err := s.Acquire(ctx, shed.Work{Route: route})
				defer permit.Release()
				time.Sleep(takes)
				return err
			}
			for range 50 {
				Equal(t, "error", do(t.Context(), "report", 100*time.Millisecond), nil)
				Equal(t, "error", do(t.Context(), "lookup", 5*time.Millisecond), nil)
			}
			var surge sync.WaitGroup
			for range 200 {
				surge.Go(func() { Equal(t, name, do(t.Context(), "report", 100*time.Millisecond), nil) })
				time.Sleep(20 * time.Microsecond)
			}
			ctx, cancel := context.WithTimeout(t.Context(), odd.patience)
			defer cancel()
			_ = do(ctx, odd.route, odd.takes) // it may well be refused
			surge.Wait()
		})
	}
}
