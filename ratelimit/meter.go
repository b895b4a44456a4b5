package ratelimit

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/stopwatch"
)

// Report adds an amount to what the work of ctx has cost, under every rule that admitted it and
// whose Meter has this name, in any letter case. It returns false if there is no such rule.
//
// It may be called any number of times, from any goroutine, and after the work has ended. A negative
// amount is ignored. For a call through a Transport, pass the context of the response's Request, or
// one from [WithMeter].
func Report(ctx context.Context, name string, amount int) (counted bool) {
	if amount < 0 {
		return false
	}
	m := meterOf(ctx)
	if m != nil && m.lastCall.Load() != nil {
		m = m.lastCall.Load()
	}
	for name = strings.TrimSpace(name); m != nil; m = m.outer {
		counted = m.report(name, int64(amount)) || counted
	}
	return counted
}

// WithMeter returns a context in which [Report] also reaches the latest call that was made with it
// through a Transport. It is for client libraries that hide the response. Give each of several
// parallel calls its own.
func WithMeter(ctx context.Context) context.Context {
	return &meter{Context: ctx, outer: meterOf(ctx)}
}

// meter is the context of work that is charged afterwards.
type meter struct {
	context.Context
	outer    *meter
	limiter  *Limiter              // nil if it is from WithMeter
	lastCall atomic.Pointer[meter] // nil unless it is from WithMeter
	watch    *stopwatch.Watch      // nil unless some limit is of time

	mu       sync.Mutex
	accounts []account
	timer    *time.Timer // fires when the time that has been paid for runs out
	ended    bool
}

type meterKey struct{}

func meterOf(ctx context.Context) *meter {
	m, _ := ctx.Value(meterKey{}).(*meter)
	return m
}

func (m *meter) Value(key any) any {
	if key == (meterKey{}) {
		return m
	}
	return m.Context.Value(key)
}

// startMeter begins to measure the work that d has let through. Rules that would have refused it,
// but for shadow mode, took no deposit and charge nothing.
func (l *Limiter) startMeter(ctx context.Context, d *decision) *meter {
	m := &meter{Context: ctx, outer: meterOf(ctx), limiter: l}
	for _, t := range [...]*tab{&d.enforced, &d.shadowed} {
		if t.reason != 0 {
			break
		}
		for _, a := range t.accounts {
			l.open(&a, t.paidTo)
			m.accounts = append(m.accounts, a)
			if a.plan.timed && m.watch == nil {
				m.watch = stopwatch.Start(ctx)
				m.Context = m.watch
			}
		}
	}
	if m.watch != nil {
		m.tick()
	}
	return m
}

// followCall makes m the latest call of the nearest context from WithMeter, if there is one.
func (m *meter) followCall() {
	for outer := m.outer; outer != nil; outer = outer.outer {
		if outer.limiter == nil {
			outer.lastCall.Store(m)
			return
		}
	}
}

func (m *meter) report(name string, amount int64) (counted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range m.accounts {
		a := &m.accounts[i]
		if a.plan.timed || !strings.EqualFold(a.rule.Meter, name) {
			continue
		}
		a.used += min(amount, maxUsed-a.used)
		a.reported, counted = true, true
		if m.ended {
			m.limiter.payUpTo(a, a.used)
		} else {
			m.limiter.renew(a)
		}
	}
	return counted
}

// shortestTick keeps a very small limit, or a paused watch, from making the timer spin.
const shortestTick = 10 * time.Millisecond

// tick renews the deposits of time that have run out, and sets the timer for the next.
func (m *meter) tick() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended {
		return
	}
	used, left := m.watch.Elapsed().Milliseconds(), day.Milliseconds()
	for i := range m.accounts {
		if a := &m.accounts[i]; a.plan.timed {
			a.used = used
			m.limiter.renew(a)
			left = min(left, a.paid-used)
		}
	}
	next := max(time.Duration(left)*time.Millisecond, shortestTick)
	if m.timer == nil {
		m.timer = time.AfterFunc(next, m.tick)
	} else {
		m.timer.Reset(next)
	}
}

// outcome is how metered work ended.
type outcome uint8

const (
	finished   outcome = iota
	unreported         // it was cut short, or its report is still to come, so silence does not mean that it was free
	turnedAway         // another guard refused it
)

// end settles the accounts. Further calls do nothing.
func (m *meter) end(how outcome) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended {
		return
	}
	m.ended = true
	if m.timer != nil {
		m.timer.Stop()
	}
	for i := range m.accounts {
		a := &m.accounts[i]
		if a.unwatch != nil {
			a.unwatch()
		}
		switch {
		case a.plan.timed && how == turnedAway:
			m.limiter.payUpTo(a, 0)
		case a.plan.timed:
			m.limiter.payUpTo(a, (m.watch.Elapsed() + time.Millisecond - 1).Milliseconds())
		case a.reported || how != unreported:
			m.limiter.payUpTo(a, a.used)
		}
	}
}

// returned is the outcome of work that has returned without a panic or a refusal.
func (m *meter) returned() outcome {
	if m.Err() != nil {
		return unreported
	}
	return finished
}
