package breaker_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	. "github.com/scupper-go/scupper/internal/testkit"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

var errDown = errors.New("down")

// rig is a breaker, and the states that it has been in.
type rig struct {
	*breaker.Breaker
	*Events
	t *testing.T
}

func with(t *testing.T, name string, config breaker.Config, test func(rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			events := new(Events)
			config.Options.Observer = scupper.ObserverFunc(func(e scupper.Event) {
				if e.Kind == scupper.EventStateChanged {
					events.Observe(e)
				}
			})
			test(rig{Must(breaker.New(config)), events, t})
		})
	})
}

// calls makes n calls in turn.
func (r rig) calls(n int, takes time.Duration, result error) {
	for range n {
		if permit, err := r.Acquire(context.Background(), ""); err == nil {
			time.Sleep(takes)
			permit.Done(result)
		}
	}
}

// stream starts n calls at even intervals, and waits for them.
func (r rig) stream(n int, every time.Duration, backend func(i int) (time.Duration, error)) {
	var longest time.Duration
	for i := range n {
		if permit, err := r.Acquire(context.Background(), ""); err == nil {
			takes, result := backend(i)
			if longest = max(longest, takes); takes == 0 {
				permit.Done(result)
			} else {
				time.AfterFunc(takes, func() { permit.Done(result) })
			}
		}
		time.Sleep(every)
	}
	time.Sleep(longest)
	synctest.Wait()
}

func (r rig) is(want breaker.State) {
	r.t.Helper()
	Equal(r.t, "state", r.State(""), want)
}

func (r rig) retryAfter() time.Duration {
	_, err := r.Acquire(context.Background(), "")
	rej, _ := errors.AsType[*scupper.Rejection](err)
	return rej.RetryAfter
}

func TestDefaultsAtAnyRate(t *testing.T) {
	for every, n := range map[time.Duration]int{time.Minute: 2000, sec: 2000, 100 * time.Microsecond: 70_000} {
		for name, backend := range map[string]func(*rand.Rand) (time.Duration, error){
			"10% failures": func(random *rand.Rand) (time.Duration, error) { return 0, map[int]error{0: errDown}[random.IntN(10)] },
			"always 3s":    func(*rand.Rand) (time.Duration, error) { return 3 * sec, nil },
			"some reports": func(random *rand.Rand) (time.Duration, error) {
				return map[int]time.Duration{0: 3 * sec}[random.IntN(10)], nil
			},
		} {
			with(t, name+" every "+every.String(), breaker.Config{}, func(r rig) {
				random := rand.New(rand.NewPCG(1, 2))
				r.stream(n, every, func(int) (time.Duration, error) { return backend(random) })
				Equal(r.t, "states", r.States(), "")
			})
		}
		for name, backend := range map[string]func() (time.Duration, error){
			"dead": func() (time.Duration, error) { return 0, errDown },
			"slow": func() (time.Duration, error) { return 3 * sec, nil },
		} {
			with(t, name+" every "+every.String(), breaker.Config{}, func(r rig) {
				r.stream(n/4, every, func(int) (time.Duration, error) { return 50 * ms, nil })
				r.stream(max(13, int(1100*ms/every)), every, func(int) (time.Duration, error) { return backend() })
				Equal(r.t, "opened", strings.HasPrefix(r.States(), "open"), true)
			})
		}
	}
}

func TestFailuresThatReturnSoonerThanSuccesses(t *testing.T) {
	for every, takes := range map[time.Duration]time.Duration{100 * time.Microsecond: 50 * ms, 10 * ms: 3 * sec} {
		with(t, every.String(), breaker.Config{}, func(r rig) {
			random := rand.New(rand.NewPCG(1, 2))
			r.stream(5000, every, func(int) (time.Duration, error) {
				if random.IntN(10) == 0 {
					return ms, errDown
				}
				return takes, nil
			})
			Equal(r.t, "states", r.States(), "")
		})
	}
}

func TestOneOutlierHidesNothingButASlowKindOfCallIsLearnt(t *testing.T) {
	for reports, want := range map[int]string{1: "open", 6: ""} {
		with(t, "", breaker.Config{}, func(r rig) {
			for range reports {
				r.calls(5, 50*ms, nil)
				r.calls(1, 30*sec, nil)
			}
			r.calls(5, 50*ms, nil)
			time.AfterFunc(1100*ms, func() { r.State("") })
			Parallel(3, func(int) { r.calls(1, 1500*ms, nil) })
			Equal(r.t, "states", r.States(), want)
		})
	}
}

func TestBackendSlowerThanTheProbeTimeoutIsLetIn(t *testing.T) {
	for _, quickCalls := range []int{0, 100} {
		with(t, "", breaker.Config{}, func(r rig) {
			r.calls(quickCalls, 50*ms, nil)
			r.stream(900, sec, func(int) (time.Duration, error) { return 25 * sec, nil })
			r.is(breaker.StateClosed)
		})
	}
}

func TestBlipsDoNotOpenIt(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		r.calls(1, 0, errDown)
		r.calls(9990, ms, nil)
		time.Sleep(15 * ms) // just past ten seconds
		r.calls(30, ms, errDown)
		Equal(r.t, "states", r.States(), "")
	})
}

func TestOpenTimeGrowsAndIsForgotten(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		r.calls(20, 0, errDown)
		for _, most := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
			wait := r.retryAfter()
			if wait > most*sec || wait < most*sec*4/5 {
				r.t.Errorf("open for %v, want just under %v", wait, most*sec)
			}
			time.Sleep(wait - 1)
			r.is(breaker.StateOpen)
			time.Sleep(time.Nanosecond)
			r.is(breaker.StateHalfOpen)
			r.calls(2, 0, errDown)
		}
		time.Sleep(30 * sec)
		r.calls(1, 0, errDown)
		r.calls(2, 0, nil)
		r.is(breaker.StateClosed)
		time.Sleep(time.Minute)
		r.calls(20, 0, errDown)
		Equal(r.t, "open for at most a second again", r.retryAfter() <= sec, true)
	})
}

func TestBackendThatIsSlowerForGoodIsLetBackIn(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		r.calls(100, 50*ms, nil)
		r.stream(3000, 100*ms, func(int) (time.Duration, error) { return 3 * sec, nil })
		Equal(r.t, "opened", strings.HasPrefix(r.States(), "open half_open open"), true)
		Equal(r.t, "times closed", strings.Count(r.States(), "normal"), 1)
		r.is(breaker.StateClosed)
	})
}

func TestRecipes(t *testing.T) {
	usual := breaker.Config{WindowCalls: 20, FailureRate: 0.5, SlowCall: 2 * sec, SlowRate: 0.8, OpenFor: 30 * sec, Probes: 3}
	with(t, "failures", usual, func(r rig) {
		r.calls(100, 0, nil)
		r.calls(9, sec, errDown)
		r.is(breaker.StateClosed)
		r.calls(1, 0, errDown)
		Equal(r.t, "open for", r.retryAfter(), 30*sec)
	})
	with(t, "judged after a success too", usual, func(r rig) {
		r.calls(19, 0, errDown)
		r.is(breaker.StateClosed)
		r.calls(1, 0, nil)
		r.is(breaker.StateOpen)
	})
	with(t, "slow calls", usual, func(r rig) {
		r.calls(20, 2*sec, nil)
		r.calls(15, 2*sec+1, nil)
		r.is(breaker.StateClosed)
		r.calls(1, 2*sec+1, nil)
		r.is(breaker.StateOpen)
	})
	with(t, "5 in 60 s", breaker.Config{Failures: 5, WindowTime: time.Minute}, func(r rig) {
		r.calls(20, 16*sec, errDown)
		r.calls(100, 0, nil)
		r.is(breaker.StateClosed)
		r.calls(1, 0, errDown)
		r.is(breaker.StateOpen)
	})
	with(t, "failures slower than the window", breaker.Config{WindowTime: 10 * sec, HungCalls: -1}, func(r rig) {
		Parallel(20, func(int) { r.calls(1, 11*sec, errDown) })
		r.is(breaker.StateOpen)
	})
}

func TestProbes(t *testing.T) {
	config := breaker.Config{WindowTime: sec, MinCalls: 20, OpenFor: sec, Probes: 1, ProbeTimeout: 5 * sec}
	with(t, "with no verdict", config, func(r rig) {
		r.calls(20, 0, errDown)
		time.Sleep(sec)
		r.calls(1, 0, context.Canceled)
		r.calls(1, 0, &scupper.Rejection{})
		r.is(breaker.StateHalfOpen)
		r.calls(1, 0, nil)
		r.is(breaker.StateClosed)
	})
	with(t, "that hang", config, func(r rig) {
		early := Must(r.Acquire(r.t.Context(), ""))
		r.calls(20, 0, errDown)
		time.Sleep(sec)
		hung := Must(r.Acquire(r.t.Context(), ""))
		Equal(r.t, "a second probe must wait", r.retryAfter(), sec)
		early.Done(nil)
		time.Sleep(5*sec + 1)
		r.is(breaker.StateOpen)
		time.Sleep(sec)
		r.is(breaker.StateHalfOpen)
		hung.Done(nil)
		r.is(breaker.StateHalfOpen)
	})
}

func TestHangingCalls(t *testing.T) {
	hang := func(r rig, n int) {
		for range n {
			Must(r.Acquire(r.t.Context(), ""))
		}
	}
	for name, test := range map[string]struct{ hung, refused int }{"many": {1000, 0}, "three": {3, 0}, "two behind a bulkhead": {2, 1}} {
		with(t, name, breaker.Config{}, func(r rig) {
			r.calls(100, 50*ms, nil)
			hang(r, test.hung)
			r.calls(test.refused, 0, &scupper.Rejection{})
			time.Sleep(990 * ms)
			r.is(breaker.StateClosed)
			time.Sleep(20 * ms)
			r.is(breaker.StateOpen)
		})
	}
	with(t, "beside calls that succeed", breaker.Config{}, func(r rig) {
		r.calls(100, 50*ms, nil)
		hang(r, 20)
		r.calls(100, 50*ms, nil)
		time.Sleep(time.Hour)
		r.is(breaker.StateClosed)
		hang(r, 3)
		time.Sleep(1010 * ms)
		r.is(breaker.StateOpen)
	})
}

func TestImpatientCallerCannotOpenIt(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		r.calls(5, 50*ms, nil)
		for _, patience := range []time.Duration{ms, 200 * ms} {
			r.is(breaker.StateClosed)
			Parallel(100, func(int) {
				ctx, cancel := context.WithTimeout(r.t.Context(), patience)
				defer cancel()
				permit := Must(r.Acquire(ctx, ""))
				<-ctx.Done()
				permit.Done(ctx.Err())
			})
		}
		r.is(breaker.StateOpen)
	})
}

func TestForceResetAndShadow(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		r.ForceClosed("")
		r.calls(100, 0, errDown)
		r.ForceOpen(breaker.All)
		time.Sleep(time.Hour)
		_, err := r.Acquire(r.t.Context(), "new")
		Equal(r.t, "a new key", ReasonOf(err), scupper.ReasonBreakerOpen)
		r.Reset(breaker.All)
		permit := Must(r.Acquire(r.t.Context(), ""))
		for range 100 {
			permit.Done(errDown)
		}
		r.calls(18, 0, errDown)
		r.Reset("")
		r.calls(19, 0, errDown)
		Equal(r.t, "states", r.States(), "forced_closed forced_open forced_open normal normal")

		r.SetShadow(true)
		r.calls(6, 0, errDown)
		stats := r.Stats()
		Equal(r.t, "shadow refusals", stats.ShadowRefused, 5)
		Equal(r.t, "state", stats.NotClosed[""], breaker.StateOpen)
	})
}

func TestTableIsBoundedAndKeepsOpenCircuits(t *testing.T) {
	with(t, "", breaker.Config{}, func(r rig) {
		r.calls(20, 0, errDown)
		for i := range 100_000 {
			permit := Must(r.Acquire(r.t.Context(), strconv.Itoa(i)))
			permit.Done(nil)
		}
		r.is(breaker.StateOpen)
		Equal(r.t, "circuits", r.Stats().Circuits, 4096)
		Equal(r.t, "admitted", r.Stats().Admitted, 100_020)
	})
}

func TestHookMayReadBlockOrPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r rig
		r = rig{t: t, Breaker: Must(breaker.New(breaker.Config{Options: scupper.Options{Observer: scupper.ObserverFunc(func(e scupper.Event) {
			if e.To == "open" {
				Equal(t, "circuits not closed", len(r.Stats().NotClosed), 1)
				time.Sleep(time.Minute)
				panic("hook")
			}
		})}}))}
		go r.calls(20, 0, errDown)
		time.Sleep(2 * sec)
		r.calls(3, 0, nil)
		r.is(breaker.StateClosed)
		time.Sleep(time.Hour)
	})
}

func TestBadConfigNamesTheField(t *testing.T) {
	for field, config := range map[string]breaker.Config{
		"WindowCalls": {WindowCalls: -1}, "MinCalls": {WindowCalls: 5, MinCalls: 6}, "Failures": {WindowCalls: 5, Failures: 6},
		"Probes": {Probes: -1}, "WindowTime": {WindowTime: 60}, "SlowCall": {SlowCall: -1}, "FailureRate": {FailureRate: 50},
		"SlowRate": {SlowRate: -1}, "HungCalls": {HungCalls: 9}, "MaxOpenFor": {OpenFor: 2 * sec, MaxOpenFor: sec},
	} {
		_, err := breaker.New(config)
		ErrorNames(t, err, "Config."+field)
	}
}

func TestAcquireForACallerThatLeft(t *testing.T) {
	b := Must(breaker.New(breaker.Config{}))
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errDown)
	_, err := b.Acquire(ctx, "")
	Equal(t, "error", err, errDown)
	Equal(t, "admitted", b.Stats().Admitted, 0)
}

func TestDoCountsErrorsAndPanics(t *testing.T) {
	b := Must(breaker.New(breaker.Config{Failures: 2, WindowTime: time.Minute}))
	do := func(f func() error) error { return b.Do(t.Context(), "", func(context.Context) error { return f() }) }
	Equal(t, "error", do(func() error { return nil }), nil)
	Equal(t, "error", do(func() error { return errDown }), errDown)
	Equal(t, "state", b.State(""), breaker.StateClosed)
	Equal(t, "panicked", Panics(func() { _ = do(func() error { panic("failed") }) }), true)
	Equal(t, "reason", ReasonOf(do(func() error { return nil })), scupper.ReasonBreakerOpen)
	Equal(t, "state as JSON", string(Must(json.Marshal(b.State("")))), `"open"`)
}
