package degrade

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/stripe"
)

// exchange is a visit to a handler. It intercepts the response, to copy one that is to be kept and to
// hold back an error for which there is a stale response.
type exchange struct {
	visit
	layer  record.Layer
	facts  *record.Facts
	outer  *exchange // of the same ladder, further out
	before []field   // the headers that were set further out
	stripe uint32    // of the core that made it

	status  int
	copier  *copier
	standIn *entry // is to be sent in place of what the handler writes
	now     time.Duration
	flushed time.Duration // when it first was, if anything is measuring

	// These are set by a Cache further in, which takes over.
	hidden    string // the cause of its stale response
	delegated bool

	returned bool
}

var exchanges = sync.Pool{New: func() any { return &exchange{stripe: stripe.Local()} }}

// exchangeOf returns the exchange nearest to w, if that is this ladder's.
func (l *Ladder) exchangeOf(w http.ResponseWriter) *exchange {
	if x, ok := record.InterceptorOf(w).(*exchange); ok && x.ladder == l {
		return x
	}
	return nil
}

// wrap returns the writer to give to the handler.
func (x *exchange) wrap() (w http.ResponseWriter) {
	w, x.facts = x.layer.Wrap(x.writer, x)
	x.facts.Expect(w, x.request)
	if record.Of(x.writer) == nil { // the facts are the layer's own
		x.facts.Stripe = x.stripe
	}
	h := x.writer.Header()
	if !isRead(x.request.Method) {
		h = nil
	}
	// The names are mostly those of the last request, and looking them up costs much less
	// than ranging over the map.
	same := len(h) == len(x.before)
	for i := 0; same && i < len(h); i++ {
		x.before[i].values, same = h[x.before[i].name]
	}
	if !same {
		clear(x.before)
		x.before = x.before[:0]
		for name, values := range h {
			x.before = append(x.before, field{name: name, values: values})
		}
	}
	return w
}

// Intercept implements [record.Interceptor].
func (x *exchange) Intercept(status int) record.Treatment {
	x.status = status
	switch {
	case x.delegated:
	case isError(status):
		x.standIn, x.now = x.byError()
	default:
		if h := x.writer.Header(); !x.ignores(status, h) && x.speaksForThePage() {
			x.copier = x.answered(status, h, x.before)
		}
	}
	if x.copier != nil {
		return record.Copy
	}
	x.land()
	if x.standIn != nil {
		return record.Hold
	}
	return record.Pass
}

// speaksForThePage reports whether the response is the handler's full one, for this cache's audience.
func (x *exchange) speaksForThePage() bool {
	if x.facts.Rejection != nil || isWrite(x.request.Method) {
		return x.facts.Rejection == nil
	}
	return !x.facts.Reduced && !x.isWithheld(tagReduced) && (x.perUser || !x.facts.Personal && !x.isWithheld(tagPersonal))
}

func (x *exchange) isWithheld(why tagKind) bool {
	return fenceClock.Load() > x.began && withheld.raisedSince(x.began, requestTag(why, x.request))
}

// Copy implements [record.Interceptor].
func (x *exchange) Copy(p []byte) bool { return x.copier != nil && x.copier.write(p) }

// Spoil implements [record.Interceptor].
func (x *exchange) Spoil() {
	if x.copier != nil {
		x.copier.drop()
	}
	x.copier, x.standIn = nil, nil
	x.land()
}

// Flushing implements [record.Interceptor].
func (x *exchange) Flushing() {
	if len(x.ladder.automatic.gauges) == 0 {
		return
	}
	for now := x.ladder.now(); x != nil; x = x.outer {
		x.flushed = now
	}
}

// finish completes a response whose handler has returned.
func (x *exchange) finish() {
	x.returned = true
	if x.layer.Status() == 0 {
		switch err := x.request.Context().Err(); {
		case err == nil, isWrite(x.request.Method):
			x.Intercept(http.StatusOK)
		case err == context.DeadlineExceeded: // it wrote nothing because it was cut short
			x.Intercept(http.StatusGatewayTimeout)
		}
	}
	switch {
	case x.standIn != nil:
		x.restoreHeaders()
		x.serve(x.standIn, x.now, x.ladder.afterError(x.status), byError)
		x.report(byError)
	case x.copier != nil && x.request.Context().Err() == nil && !unfit(x.writer.Header()) && x.facts.Rejection == nil && !x.facts.Late:
		x.copier.keep()
	}
}

// restoreHeaders takes back what the handler set, unless it asked for the connection to be closed.
func (x *exchange) restoreHeaders() {
	h := x.writer.Header()
	closing := h["Connection"]
	clear(h)
	for _, f := range x.before {
		h[f.name] = f.values
	}
	if closing != nil {
		h["Connection"] = closing
	}
}

// report tells the exchanges further out why a stale response was served.
func (x *exchange) report(cause string) {
	for outer := x.outer; outer != nil; outer = outer.outer {
		outer.hidden = cause
	}
}

// recycle is called however the handler ended.
func (x *exchange) recycle() {
	x.Spoil()
	if x.facts != nil && x.facts.Stream() { // a stream's goroutines may outlive the handler
		return
	}
	before, at := x.before, x.stripe
	for i := range before {
		before[i].values = nil
	}
	*x = exchange{}
	x.before, x.stripe = before, at
	exchanges.Put(x)
}
