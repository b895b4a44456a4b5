package degrade

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
)

// Handler applies the level to the requests for next: it puts the level in their
// context, and at [LevelReadOnly] refuses writes. It keeps responses that say they are
// public, and feeds the signals. It can go outside authentication.
func (l *Ladder) Handler(next http.Handler) http.Handler {
	degraded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { l.public.serveHTTP(next, w, r, LevelStale, false) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.base.Skips(r) {
			next.ServeHTTP(w, r)
			return
		}
		l.countRequest()
		level := l.chosen()
		if level == LevelReadOnly && l.refusesWrite(w, r) {
			return
		}
		if level > LevelNormal && !l.base.Shadow() {
			guard.ServeWith(context.WithValue(r.Context(), levelKey{}, level), degraded, w, r)
			return
		}
		l.public.serveHTTP(next, w, r, LevelNormal, false)
	})
}

// Handler keeps next's responses, and serves them from [LevelStale] up and in place of
// its errors.
func (c *Cache) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.ladder.base.Skips(r) {
			next.ServeHTTP(w, r)
			return
		}
		refreshing := false
		if outer := outerWriter(w); outer != nil && outer.ladder == c.ladder {
			outer.delegated, refreshing = true, outer.refreshing
			outer.land()
		} else {
			c.ladder.countRequest()
		}
		if c.perUser {
			w.Header()[markPersonal] = nil
		}
		c.serveHTTP(next, w, r, c.ladder.Level(), refreshing)
	})
}

func (c *Cache) serveHTTP(next http.Handler, w http.ResponseWriter, r *http.Request, level Level, refreshing bool) {
	l, wrapper := c.ladder, writers.Get().(*writer)
	defer wrapper.recycle()
	v := &wrapper.visit
	v.begin(c, r, false)
	if v.refreshing = refreshing; level >= LevelStale && isRead(r.Method) {
		if e, now := v.byLevel(); e != nil {
			v.serve(w, e, now, l.hit, byLevel)
			return
		}
	}
	if c.optedIn { // so that guards further in have a record on which to mark it refused or late
		w, _ = scupper.Track(w)
	}
	wrapper.wrap(w)
	if c == l.public && len(l.automatic.gauges) > 0 {
		defer l.measure(wrapper, l.now())
	}
	next.ServeHTTP(wrapper, r)
	wrapper.finish()
}

// measure feeds the signals with a request that reached the handler.
func (l *Ladder) measure(w *writer, began time.Duration) {
	if w.hidden == byLevel {
		return
	}
	s, record := sample{
		latency:   l.now() - began,
		failed:    w.status >= http.StatusInternalServerError || w.hidden == byError || !w.returned,
		cancelled: w.request.Context().Err() == context.Canceled,
	}, scupper.RecordOf(w)
	if w.flushed != 0 {
		s.latency = w.flushed - began
	} else if w.stream || record.Stream() || record.Rejection() != nil {
		s.latency = -1
	}
	for _, g := range l.automatic.gauges {
		g.add(s)
	}
}

// readOnlyRetry is the Retry-After of a refused write, unless the level ends sooner.
const readOnlyRetry = 30 * time.Second

func (l *Ladder) refusesWrite(w http.ResponseWriter, r *http.Request) bool {
	if !isWrite(r.Method) || scupper.PriorityFrom(r.Context()) >= scupper.PriorityCritical || l.config.Critical != nil && l.config.Critical(r) {
		return false
	}
	rej := scupper.Rejection{Guard: l.base.Name, Reason: scupper.ReasonReadOnly, Status: http.StatusServiceUnavailable, RetryAfter: readOnlyRetry}
	if manual, ok := l.manual(); ok {
		rej.RetryAfter = min(rej.RetryAfter, max(time.Until(manual.Expires), 1))
	}
	kind := guard.Outcome(true, l.base.Shadow())
	l.counts.Add(0, kind)
	l.base.Emit(scupper.Event{Kind: kind, Reason: rej.Reason, Route: guard.Route(nil, w, r), Duration: rej.RetryAfter})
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
		w.Header()[markReduced] = nil
		cheap.ServeHTTP(w, r)
	})
}

// Reject is an Options.Reject for guards outside the ladder, such as a shedder. In
// place of a 503 it sends a kept response, if there is one that says it is public.
func (l *Ladder) Reject(w http.ResponseWriter, r *http.Request, rej *scupper.Rejection) {
	if isError(cmp.Or(rej.Status, rej.Reason.Status())) && !l.base.Skips(r) {
		v := l.public.visit(r, false)
		if e, now := v.byError(); e != nil {
			header.SkipUpload(w.Header(), r)
			v.serve(w, e, now, l.hit, byRefusal)
			return
		}
	}
	rej.ServeHTTP(w, r)
}
