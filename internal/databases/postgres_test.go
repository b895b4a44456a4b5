package databases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/sqladapter"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/internal/postgrestest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/stack"
)

// world is a guarded pool, and a schema of its own with the table "counts".
type world struct {
	*testing.T
	pool
	guard *sqladapter.Guard
	link  *link
	ctx   context.Context
}

var schemas atomic.Int32

func newWorld(t *testing.T, server *postgrestest.Server, driver string, direct bool) *world {
	w := &world{T: t, ctx: t.Context(), link: newLink(t, server.Addr), guard: newGuard()}
	addr, schema := w.link.addr, fmt.Sprint("s", schemas.Add(1))
	if direct {
		addr = server.Addr
	}
	w.pool = drivers[driver](t, postgrestest.URL(addr)+"&search_path="+schema)
	w.ok(w.exec(w.ctx, newGuard(), "create schema "+schema+"; create table counts (id int primary key, n int); insert into counts values (1, 0), (2, 0)"))
	return w
}

func newGuard() *sqladapter.Guard { return Must(sqladapter.New(sqladapter.Config{PoolSize: poolSize})) }

func (w *world) ok(err error) {
	w.Helper()
	Equal(w, "error", err, nil)
}

func (w *world) read(ctx context.Context, query string) error {
	return w.guard.Read(ctx, func(ctx context.Context) error { return w.scan(ctx, query, new(any)) })
}

func (w *world) total() (n int) {
	w.ok(w.scan(w.ctx, "select sum(n) from counts", &n))
	return n
}

func (w *world) retries() uint64 { return w.guard.Retrier().Stats().Admitted }

func add(id int) string { return fmt.Sprint("update counts set n = n + 1 where id = ", id) }

func TestPostgres(t *testing.T) {
	server := postgrestest.Start(t)
	var running sync.WaitGroup // the cases mostly wait, so they need not take turns for a core
	for driver := range drivers {
		running.Go(func() {
			for name, test := range map[string]func(*world){
				"rows": placeIsHeldWhileRowsAreRead, "serialization": serializationFailureIsRetried, "deadlock": deadlockIsRetried,
				"lost commit": lostCommitIsNotRetried, "lost write": lostWriteIsNotRepeated, "lost connection": lostConnectionIsRetried,
				"rollback": errorAndPanicRollBack, "answers": answersAreNotFaults, "hung": hungDatabaseOpensTheBreaker,
				"nested": nestedCallsFinish, "nested write": nestedWriteIsNotRepeated,
				"flood": criticalCallsPassAFlood, "hog": oneClientCannotTakeThePool, "stack": stackShowsTheGuards,
			} {
				t.Run(driver+"/"+name, func(t *testing.T) {
					w := newWorld(t, server, driver, false)
					test(w)
					Equal(t, "places held at the end", w.guard.Bulkhead().Stats().InFlight, 0)
					Eventually(t, "every connection is back", func() bool { return w.inUse() == 0 })
				})
			}
		})
	}
	running.Wait()
	t.Run("dead", func(t *testing.T) { deadDatabaseOpensTheBreaker(t, server) })
}

func placeIsHeldWhileRowsAreRead(w *world) {
	held := 0
	w.ok(w.guard.Read(w.ctx, func(ctx context.Context) error {
		return w.eachRow(ctx, "select generate_series(1, 5000)", func() { held += w.guard.Bulkhead().Stats().InFlight })
	}))
	Equal(w, "rows read in a place", held, 5000)
}

// contend runs two transactions, of which each has run its first statement before either runs its second.
func contend(w *world, statements func(i int) (first, second string)) {
	var begun sync.WaitGroup
	begun.Add(2)
	Parallel(2, func(i int) {
		meet := sync.OnceFunc(func() { begun.Done(); begun.Wait() })
		first, second := statements(i)
		w.ok(w.transact(w.ctx, w.guard, func(_ context.Context, exec execFunc) error {
			err := exec(first)
			meet()
			if err != nil {
				return err
			}
			return exec(second)
		}))
	})
	Equal(w, "retried", w.retries() > 0, true)
}

func serializationFailureIsRetried(w *world) {
	contend(w, func(i int) (string, string) { return "select sum(n) from counts", add(1 + i) })
	Equal(w, "total", w.total(), 2)
}

func deadlockIsRetried(w *world) {
	contend(w, func(i int) (string, string) { return "set local deadlock_timeout = 50; " + add(1+i), add(2 - i) })
	Equal(w, "total", w.total(), 4)
}

func lostCommitIsNotRetried(w *world) {
	err := w.transact(w.ctx, w.guard, func(_ context.Context, exec execFunc) error {
		defer w.link.loseAnswer.Store(true)
		return exec(add(1))
	})
	Equal(w, "unknown", errors.Is(err, sqladapter.ErrCommitUnknown), true)
	Equal(w, "retries", w.retries(), 0)
	Equal(w, "total", w.total(), 1)
}

func lostWriteIsNotRepeated(w *world) {
	// The server ends the connection after the write has been committed.
	const statement = "begin; update counts set n = n + 1 where id = 1; commit; select pg_terminate_backend(pg_backend_pid())"
	ErrorNames(w, w.exec(w.ctx, w.guard, statement), "57P01")
	ErrorNames(w, w.guard.Write(w.ctx, func(ctx context.Context) error { return w.exec(ctx, w.guard, statement) }), "57P01")
	Equal(w, "retries", w.retries(), 0)
	Equal(w, "total", w.total(), 2)
}

func lostConnectionIsRetried(w *world) {
	lose := sync.OnceFunc(func() { w.link.loseAnswer.Store(true) })
	w.ok(w.transact(w.ctx, w.guard, func(_ context.Context, exec execFunc) error { lose(); return exec(add(1)) }))
	Equal(w, "retried", w.retries() > 0, true)
	Equal(w, "total", w.total(), 1)
	w.link.loseAnswer.Store(true)
	w.ok(w.read(w.ctx, "select 1"))
}

var errOutOfStock = errors.New("out of stock")

func errorAndPanicRollBack(w *world) {
	Equal(w, "error", w.transact(w.ctx, w.guard, func(_ context.Context, exec execFunc) error { return cmp.Or(exec(add(1)), errOutOfStock) }), errOutOfStock)
	Equal(w, "panicked", Panics(func() {
		_ = w.transact(w.ctx, w.guard, func(_ context.Context, exec execFunc) error { w.ok(exec(add(1))); panic("bug") })
	}), true)
	Equal(w, "connections in use", w.inUse(), 0)
	Equal(w, "total", w.total(), 0)
}

func answersAreNotFaults(w *world) {
	for text, call := range map[string]func() error{
		"no rows": func() error { return w.read(w.ctx, "select 1 where false") },
		"23505":   func() error { return w.exec(w.ctx, w.guard, "insert into counts values (1, 0)") },
		"out of stock": func() error {
			return w.transact(w.ctx, w.guard, func(context.Context, execFunc) error { return errOutOfStock })
		},
		"context canceled": func() error {
			ctx, cancel := context.WithCancel(w.ctx)
			defer cancel()
			return w.transact(ctx, w.guard, func(_ context.Context, exec execFunc) error { cancel(); return exec(add(1)) })
		},
	} {
		w.guard = newGuard()
		for range 25 {
			ErrorNames(w, call(), text)
		}
		Equal(w, "retries after "+text, w.retries(), 0)
		Equal(w, "state after "+text, w.guard.Breaker().State("normal"), breaker.StateClosed)
	}
}

// untilOpen reads until the breaker refuses.
func (w *world) untilOpen() {
	Eventually(w, "the breaker opens", func() bool { return ReasonOf(w.read(w.ctx, "select 1")) == scupper.ReasonBreakerOpen })
}

func (w *world) untilServed() {
	Eventually(w, "reads are served", func() bool { return w.read(w.ctx, "select 1") == nil })
}

func hungDatabaseOpensTheBreaker(w *world) {
	w.untilServed()
	w.link.hung.Lock()
	stop := w.flood(poolSize, func(ctx context.Context, _ int) context.Context { return ctx }, "select 1")
	Eventually(w, "the breaker opens", func() bool { return w.guard.Breaker().State("normal") == breaker.StateOpen })
	w.untilOpen()
	w.link.hung.Unlock()
	stop()
	w.untilServed()
}

func deadDatabaseOpensTheBreaker(t *testing.T, server *postgrestest.Server) {
	worlds := []*world{newWorld(t, server, "sql", true), newWorld(t, server, "pgx", true)}
	server.Stop()
	Parallel(len(worlds), func(i int) {
		w := worlds[i]
		w.untilOpen()
		unsent := newGuard()
		ErrorNames(w, w.exec(w.ctx, unsent, add(1)), "refused")
		Equal(w, "a write that was never sent is retried", unsent.Retrier().Stats().Admitted > 0, true)
	})
	server.Resume()
	for _, w := range worlds {
		w.untilServed()
	}
}

func nestedCallsFinish(w *world) {
	const places = poolSize - 1
	var begun sync.WaitGroup
	begun.Add(places)
	Parallel(places, func(int) {
		w.ok(w.transact(scupper.WithPriority(w.ctx, scupper.PriorityCritical), w.guard, func(ctx context.Context, _ execFunc) error {
			begun.Done()
			begun.Wait()
			return w.read(ctx, "select 1")
		}))
	})
}

func nestedWriteIsNotRepeated(w *world) {
	ErrorNames(w, w.transact(w.ctx, w.guard, func(ctx context.Context, exec execFunc) error {
		w.ok(w.exec(ctx, w.guard, add(1)))
		return exec("do $$ begin raise serialization_failure; end $$")
	}), "40001")
	Equal(w, "total", w.total(), 1)
}

// flood keeps n callers asking until stop is called, and returns once some have to wait.
func (w *world) flood(n int, as func(context.Context, int) context.Context, query string) (stop func()) {
	ctx, cancel := context.WithCancel(w.ctx)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
				_ = w.read(as(ctx, i), query)
			}
		})
	}
	Eventually(w, "the flood fills the pool", func() bool { return w.guard.Bulkhead().Stats().Waiting > 0 })
	return func() { cancel(); running.Wait() }
}

func criticalCallsPassAFlood(w *world) {
	low := func(ctx context.Context, i int) context.Context {
		return scupper.WithPriority(scupper.WithClient(ctx, fmt.Sprint("crawler", i)), scupper.PriorityLow)
	}
	w.ok(w.read(low(w.ctx, 0), "select 1"))
	defer w.flood(50, low, "select pg_sleep(20)")()
	Eventually(w, "the flood has opened its own circuit", func() bool {
		w.ok(w.read(scupper.WithPriority(w.ctx, scupper.PriorityCritical), "select 1"))
		w.ok(w.read(w.ctx, "select 1"))
		return w.guard.Breaker().State("low") != breaker.StateClosed
	})
}

func oneClientCannotTakeThePool(w *world) {
	defer w.flood(50, func(ctx context.Context, _ int) context.Context { return scupper.WithClient(ctx, "hog") }, "select pg_sleep(20)")()
	for i := range 20 {
		w.ok(w.read(scupper.WithClient(w.ctx, fmt.Sprint("user", i%4)), "select 1"))
	}
}

func stackShowsTheGuards(w *world) {
	registry := prometheus.NewRegistry()
	guards := Must(stack.New(stack.Config{Name: "shop", Metrics: Must(metrics.New(registry, metrics.Config{})), Logger: slog.New(slog.DiscardHandler)}))
	defer guards.Close()
	w.guard = Must(guards.Database(sqladapter.Config{PoolSize: poolSize, MaxWait: 50 * time.Millisecond}))
	_, err := guards.Database(sqladapter.Config{PoolSize: poolSize})
	ErrorNames(w, err, "Config.Name")

	mux := http.NewServeMux()
	mux.HandleFunc("/", func(response http.ResponseWriter, r *http.Request) {
		if err := w.read(r.Context(), "select 1"); err != nil {
			scupper.WriteError(response, r, err)
		}
	})
	handler := Must(guards.Wrap(mux))
	refusedFor := func(reason string) {
		response := Serve(handler, Request("GET /"))
		Equal(w, "status", response.Code, 503)
		Equal(w, "has Retry-After", response.Header().Get("Retry-After") != "", true)
		Equal(w, "says "+reason, strings.Contains(response.Body.String(), reason), true)
	}
	Equal(w, "status", Serve(handler, Request("GET /")).Code, 200)
	serializationFailureIsRetried(w)
	stop := w.flood(20, func(ctx context.Context, _ int) context.Context {
		return scupper.WithPriority(ctx, scupper.PriorityHigh)
	}, "select pg_sleep(20)")
	refusedFor("bulkhead_full")
	stop()
	w.guard.Breaker().ForceOpen(breaker.All)
	refusedFor("breaker_open")

	console := Serve(guards.Console(), Request("GET /state")).Body.String()
	series := Serve(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), Request("GET /")).Body.String()
	for _, name := range []string{`"shop.db.retry"`, `"shop.db.breaker"`, `"shop.db.bulkhead"`} {
		Equal(w, name+" is on the console", strings.Contains(console, name), true)
		Equal(w, name+" is in the metrics", strings.Contains(series, "guard="+name), true)
	}
}
