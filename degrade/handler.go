package degrade

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
)

// Handler applies the level to the requests for next: it puts the level in their
// context, and at [LevelReadOnly] refuses writes. It keeps responses that say they are
// public, and feeds the signals. It can go outside authentication.
func (l *Ladder) Handler(next http.Handler) http.Handler {
	degraded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.public.serveHTTP(next, w, r, LevelStale, nil, timing{})
	})
	stage := memo.Before(next)
	return stage.Handler(func(w http.ResponseWriter, r *http.Request) {
		rec := record.Of(w)
		known := stage.Open(rec.Memo())
		if l.base.Exempts(known, r) {
			next.ServeHTTP(w, r)
			return
		}
		l.countRequest(rec)
		arrived := l.arrival(known)
		level := l.chosenAt(arrived)
		if level == LevelReadOnly && l.refusesWrite(w, r) {
			return
		}
		if level > LevelNormal && !l.base.Shadow() {
			known.Delayed() // it may wait for another request's response
			guard.ServeWith(context.WithValue(r.Context(), levelKey{}, level), degraded, w, r)
			return
		}
		l.public.serveHTTP(next, w, r, LevelNormal, nil, timing{known, arrived})
	})
}

// Handler keeps next's responses, and serves them from [LevelStale] up and in place of
// its errors.
func (c *Cache) Handler(next http.Handler) http.Handler {
	stage := memo.Before(next)
	return stage.Handler(func(w http.ResponseWriter, r *http.Request) {
		if c.ladder.base.SkipsAt(stage, w, r) {
			next.ServeHTTP(w, r)
			return
		}
		outer := c.ladder.exchangeOf(w)
		if outer != nil {
			outer.delegated = true
			outer.land()
		} else {
			c.ladder.countRequest(record.Of(w))
		}
		if c.perUser {
			record.Of(w).Facts().Personal = true
			c.ladder.withhold(outer, r, tagPersonal)
		}
		c.serveHTTP(next, w, r, c.ladder.Level(), outer, timing{})
	})
}

func (c *Cache) serveHTTP(next http.Handler, w http.ResponseWriter, r *http.Request, level Level, outer *exchange, t timing) {
	l, x := c.ladder, exchanges.Get().(*exchange)
	defer x.recycle()
	x.begin(c, w, r)
	if outer != nil {
		x.outer, x.refreshing, x.arrived = outer, outer.refreshing, outer.outermostRequest()
	}
	if level >= LevelStale && isRead(r.Method) {
		if e, now := x.byLevel(); e != nil {
			x.serve(e, now, l.hit, byLevel)
			x.report(byLevel)
			return
		}
	}
	w = x.wrap()
	if c == l.public && len(l.automatic.gauges) > 0 {
		if t.began == 0 {
			t.began = l.now()
		}
		defer x.measure(t)
	}
	next.ServeHTTP(w, r)
	x.finish()
}

// withhold keeps caches further out from storing the response to r. The record tells those that it
// reaches, but a wrapper with no Unwrap, such as that of [http.TimeoutHandler], may hide others.
func (l *Ladder) withhold(outer *exchange, r *http.Request, why tagKind) {
	withheld.raise(requestTag(why, r))
	for ; outer != nil; outer = outer.outer {
		if outer.Cache == l.public {
			return
		}
	}
	l.storage.fence.raise(tagOf(why, incomingAddress(r), ""))
}

// readOnlyRetry is the Retry-After of a refused write, unless the level ends sooner.
const readOnlyRetry = 30 * time.Second

// probeBurst is how many health checks from one sort of sender may pass at once while writes are refused.
const probeBurst = 100

func (l *Ladder) refusesWrite(w http.ResponseWriter, r *http.Request) bool {
	if !isWrite(r.Method) || scupper.PriorityFrom(r.Context()) >= scupper.PriorityCritical || l.config.Critical != nil && l.config.Critical(r) {
		return false
	}
	if guard.HealthPath(r) && l.probes.Allow(r, probeBurst) { // gRPC's health checks are POSTs
		return false
	}
	rej := scupper.Rejection{Guard: l.base.Name, Reason: scupper.ReasonReadOnly, Status: http.StatusServiceUnavailable, RetryAfter: readOnlyRetry}
	if manual, ok := l.manual(); ok {
		rej.RetryAfter = min(rej.RetryAfter, max(time.Until(manual.Expires), 1))
	}
	kind := guard.Outcome(true, l.base.Shadow())
	l.counts.Add(record.Of(w).Stripe(), kind)
	l.base.Report(r.Context(), w, scupper.Event{Kind: kind, Reason: rej.Reason, Route: guard.Route(w, r), Duration: rej.RetryAfter}, 0)
	if kind == scupper.EventRefused {
		l.base.Refuse(w, r, &rej)
	}
	return kind == scupper.EventRefused
}

// Reduce serves a route with cheap from [LevelReduced] up, and otherwise with full.
// cheap's responses are not kept in place of full's.
func (l *Ladder) Reduce(full, cheap http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.Level() < LevelReduced || l.base.Skips(r) {
			full.ServeHTTP(w, r)
			return
		}
		record.Of(w).Facts().Reduced = true
		l.withhold(l.exchangeOf(w), r, tagReduced)
		cheap.ServeHTTP(w, r)
	})
}

// Reject is an Options.Reject for guards outside the ladder, such as a shedder. In
// place of a 503 it sends a kept response, if there is one that says it is public.
func (l *Ladder) Reject(w http.ResponseWriter, r *http.Request, rej *scupper.Rejection) {
	if isError(cmp.Or(rej.Status, rej.Reason.Status())) && !l.base.Skips(r) {
		var v visit
		v.begin(l.public, w, r)
		if e, now := v.byError(); e != nil {
			header.SkipUpload(w.Header(), r)
			v.serve(e, now, l.hit, byRefusal)
			return
		}
	}
	rej.ServeHTTP(w, r)
}
