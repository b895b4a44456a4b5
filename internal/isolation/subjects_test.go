package isolation

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
)

// subject is a guard's interfaces. Those that it lacks are nil.
type subject struct {
	handler   middleware
	transport wrapper
	do        func(context.Context, *call) error
}

// guards makes each guard with its default settings, and with what it needs to do anything at all.
var guards = map[string]func() subject{
	"breaker": func() subject {
		b := Must(breaker.New(breaker.Config{}))
		return subject{b.Handler, b.Transport, func(ctx context.Context, c *call) error { return b.Do(ctx, "orders", c.run) }}
	},
	"bulkhead": func() subject {
		b := Must(bulkhead.New(bulkhead.Config{}))
		return subject{b.Handler, b.Transport, func(ctx context.Context, c *call) error { return b.Do(ctx, "orders", c.run) }}
	},
	"bulkhead permit": func() subject {
		b := Must(bulkhead.New(bulkhead.Config{}))
		return subject{do: func(ctx context.Context, c *call) error {
			permit, err := b.Acquire(ctx, "orders")
			if err != nil {
				return err
			}
			defer permit.Release()
			return c.run(ctx)
		}}
	},
	"retry": func() subject {
		r := Must(retry.New(retry.Config{}))
		return subject{nil, r.Transport, func(ctx context.Context, c *call) error { return r.Do(ctx, "orders", c.run) }}
	},
	"limit for each": func() subject { return limiter(ratelimit.Rule{Limit: ratelimit.Limit{Count: 250, Per: time.Second}}) },
	"limit for all": func() subject {
		return limiter(ratelimit.Rule{Limit: ratelimit.Limit{Count: 250, Per: time.Second}, Global: true})
	},
	"shedder": func() subject {
		s := Must(shed.New(shed.Config{}))
		return subject{s.Handler, nil, func(ctx context.Context, c *call) error {
			permit, err := s.Acquire(ctx, shed.Work{})
			if err != nil {
				return err
			}
			defer permit.Release()
			return c.run(ctx)
		}}
	},
	"deadlines": func() subject {
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Second}))
		return subject{d.Handler, d.Transport, nil}
	},
	"drainer": func() subject { return subject{handler: Must(shed.NewDrainer(shed.DrainerConfig{})).Handler} },
	"ladder": func() subject {
		l := Must(degrade.New(degrade.Config{MaxAuto: degrade.LevelReadOnly, Signals: []degrade.Signal{
			degrade.ErrorRate(0.1, time.Second), degrade.Latency(0.95, time.Second, time.Second),
		}}))
		return subject{l.Handler, l.Transport, nil}
	},
}

func limiter(rule ratelimit.Rule) subject {
	rule.Name = "rule"
	l := Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{rule}}))
	return subject{l.Handler, l.Transport, func(ctx context.Context, c *call) error {
		if err := l.Allow(ctx, ratelimit.Claim{Rule: "rule", Key: c.address}); err != nil {
			return err
		}
		return c.run(ctx)
	}}
}

// subjects returns every way through every guard.
func subjects() map[string]func(*world) way {
	all := map[string]func(*world) way{"queue/handler": queueHandler, "queue/plain": queuePlain, "stale cache": staleCache}
	for name, build := range guards {
		sample := build()
		if sample.handler != nil {
			all[name+"/GET"] = func(w *world) way { return w.handler(build().handler, http.MethodGet) }
			all[name+"/POST"] = func(w *world) way { return w.handler(build().handler, http.MethodPost) }
		}
		if sample.transport != nil {
			all[name+"/gateway"] = func(w *world) way { return w.gateway(build().transport) }
			all[name+"/transport"] = func(w *world) way { return w.transport(build().transport) }
		}
		if sample.do != nil {
			all[name+"/plain"] = func(*world) way { return plain(build().do) }
			all[name+"/plain in a handler"] = func(w *world) way { return w.behind(build().do) }
		}
	}
	return all
}

// working returns a queue whose jobs are calls.
func (w *world) working() *queue.Queue {
	q := Must(queue.New(queue.Config{Backend: queue.NewMemory()}))
	w.running.Go(func() {
		q.Run(w.ctx, func(ctx context.Context, job queue.Job) error {
			c := w.find(string(job.Payload))
			c.unlucky.Store(false) // a retry may come after its client has gone
			err := c.run(ctx)
			if err == nil {
				close(c.finished)
			}
			return err
		})
	})
	return q
}

func (c *call) await(ctx context.Context) error {
	select {
	case <-c.finished:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func queueHandler(w *world) way {
	submit := serving(w.working().SubmitHandler("/jobs"), http.MethodPost)
	return func(ctx context.Context, c *call) bool { return submit(ctx, c) && c.await(ctx) == nil }
}

func queuePlain(w *world) way {
	q := w.working()
	return plain(func(ctx context.Context, c *call) error {
		if _, err := q.Enqueue(ctx, queue.Work{Payload: []byte(strconv.Itoa(c.id))}); err != nil {
			return err
		}
		return c.await(ctx)
	})
}

// staleCache has the ordinary clients ask for a few pages, and the villain for a new one each time. The
// cache is small, so that the villain could fill it, and the dependency is down for the last third.
func staleCache(w *world) way {
	page, outage := make([]byte, 8<<10), time.Now().Add(2*length/3)
	h := Must(degrade.New(degrade.Config{MaxBytes: 1 << 20})).Shared().Handler(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if err := w.find(r.Header.Get("Call")).run(r.Context()); err != nil || time.Now().After(outage) {
			scupper.WriteError(rw, r, errFailed)
			return
		}
		_, _ = rw.Write(page)
	}))
	return func(ctx context.Context, c *call) bool {
		r := c.request(ctx, http.MethodGet)
		r.URL.RawQuery = "page=" + strconv.Itoa(int(c.takes%40))
		if c.conduct != ordinary {
			r.URL.RawQuery = "once=" + strconv.Itoa(c.id)
		}
		return Serve(h, r).Code == http.StatusOK
	}
}
