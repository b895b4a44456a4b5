package ratelimit

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
)

// Handler limits the requests that reach next. It answers a refused one with 429,
// or with 503 for a Global rule or a failing store.
//
// It tells the guards further in who the client is: the key of the first rule that
// applies and is neither Global nor has ChargeIf, or else the peer.
func (l *Limiter) Handler(next http.Handler) http.Handler {
	h := l.newHandler(next)
	return h.stage.Handler(h.serve)
}

func (l *Limiter) newHandler(next http.Handler) *handler {
	h := &handler{Limiter: l, next: next, stage: memo.Before(next)}
	h.keeper.style, h.keeper.next = l.config.Headers, next
	return h
}

type handler struct {
	*Limiter
	next   http.Handler
	stage  memo.Stage
	keeper headerKeeper
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) {
	rec := record.Of(w)
	known := h.stage.Open(rec.Memo())
	if h.base.Exempts(known, r) {
		h.next.ServeHTTP(w, r)
		return
	}
	selected, route := h.rulesFor(h.rules.Load(), known, r)
	rec.NoteRoute(route)
	d := newDecision()
	d.known, d.route = known, route
	if selected.plain != nil {
		h.servePlain(d, selected.plain, w, r)
		return
	}
	h.addRequest(d, selected.rules, r, guard.Peer)
	h.respond(d, w, r)
}

// respond charges the rules that were added to d, refuses or serves the request, and releases d.
func (h *handler) respond(d *decision, w http.ResponseWriter, r *http.Request) {
	if d.enforced.ceiling || d.shadowed.ceiling {
		h.shares.hold(d, h.clientOf(d, w, r), isCeiling)
	}
	// Not the request's context, which a client can cancel by closing half of
	// its connection: it must be charged all the same. The store has a timeout.
	_ = h.decide(context.Background(), d)

	shadow := h.base.Shadow()
	refuse := h.conclude(r.Context(), d, shadow, w, r)
	if !shadow {
		h.config.Headers.write(w, d)
	}
	switch {
	case refuse:
		rej := h.rejection(&d.enforced.refusal)
		d.release()
		h.base.Refuse(w, r, &rej)
	case d.enforced.byStatus || d.shadowed.byStatus || d.metered():
		h.serveAndSettle(d, w, r)
		d.release()
	default:
		ctx := h.introduce(d, w, r)
		d.release()
		h.keeper.serve(ctx, w, r)
	}
}

// serveAndSettle charges by outcome and by cost. A request that panics stays charged.
func (h *handler) serveAndSettle(d *decision, w http.ResponseWriter, r *http.Request) {
	w, rec := scupper.Track(w)
	guard.Facts(rec).Expect(w, r)
	if ctx := h.introduce(d, w, r); d.metered() {
		h.serveMetered(cmp.Or(ctx, r.Context()), d, w, r)
	} else {
		h.keeper.serve(ctx, w, r)
	}
	status := cmp.Or(rec.Status(), http.StatusOK)
	if rec.Rejection() != nil {
		status = 0
	}
	h.refundUnless(d, status)
}

func (h *handler) serveMetered(ctx context.Context, d *decision, w http.ResponseWriter, r *http.Request) {
	m := h.startMeter(ctx, d)
	defer m.end(unreported)
	h.keeper.serve(m, w, r)
	if refusedAtDoor(record.Of(w).Facts()) {
		m.end(turnedAway)
	} else {
		m.end(m.returned())
	}
}

// refusedAtDoor reports whether a guard refused a request before its work began. One that was stopped
// later, or whose handler passed on the refusal of an outgoing call, has done work.
func refusedAtDoor(facts *record.Facts) bool {
	refusal, ok := errors.AsType[*record.Refusal](facts.Rejection)
	return ok && !facts.Late && scupper.Reason(refusal.Reason) != scupper.ReasonRecalled
}

// introduce returns the context in which to serve r, or nil if its own will do.
func (l *Limiter) introduce(d *decision, w http.ResponseWriter, r *http.Request) context.Context {
	d.serial++
	return l.base.Introduce(r.Context(), w, r, guard.Bounded(d.client), d.source, d.serial)
}

// clientOf returns who r is for: the client that its rules name, unless the program or a guard
// further out has as good a source.
func (l *Limiter) clientOf(d *decision, w http.ResponseWriter, r *http.Request) string {
	_, outer := record.Of(w).Client()
	if label := client.Find(r.Context()); label != nil {
		outer = max(outer, label.Source)
	}
	if d.source > outer {
		return d.client
	}
	return guard.Client(w, r)
}
