package breaker

import (
	"net/http"
	"sync"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
)

// Handler stops calling next while it is failing, and answers with 503 or the
// fallback. A request is timed from the last read of its body to the headers of its
// response, so neither a slow client nor an open stream counts against next.
func (b *Breaker) Handler(next http.Handler) http.Handler {
	stage, keyOf := memo.Before(next), memo.NewFunc(b.policy.Key)
	return stage.Handler(func(w http.ResponseWriter, r *http.Request) {
		tracked, rec, loan := record.Borrow(w)
		known := stage.Open(rec.Memo())
		if b.base.Exempts(known, r) {
			loan.Return()
			next.ServeHTTP(w, r)
			return
		}
		key := ""
		if keyOf != nil {
			key = known.Get(keyOf, r)
		}
		e := exchanges.Get().(*exchange)
		e.call.caller = callerOf(guard.NamedClient(tracked, r), r)
		if retryAfter := b.start(r.Context(), &e.call, key, rec.Facts().Stripe, w, r); retryAfter > 0 {
			loan.Return()
			*e = exchange{}
			exchanges.Put(e)
			b.refuse(w, r, b.rejection(retryAfter))
			return
		}
		if e.timedBody = r.ContentLength != 0 && r.Body != nil && e.call.circuit != nil; e.timedBody {
			inner := withTimedBody(r, &e.call)
			defer guard.HandBack(r, inner)
			r = inner
		}
		rec.Facts().Expect(w, r)
		e.record = (*scupper.Record)(rec)
		b.serve(e, next, tracked, r)
		loan.Return()
	})
}

func (b *Breaker) serve(e *exchange, next http.Handler, w http.ResponseWriter, r *http.Request) {
	e.request, e.outer = r, guard.Facts(e.record).Watch(e)
	defer e.end()
	// The key names a circuit and not a client, so the client is the peer.
	guard.ServeWith(b.base.Introduce(r.Context(), w, r, "", client.Peer, uint32(e.call.serial)), next, w, r)
	e.returned = true
}

func (b *Breaker) refuse(w http.ResponseWriter, r *http.Request, rej scupper.Rejection) {
	if b.policy.FallbackHandler == nil {
		b.base.Refuse(w, r, &rej)
		return
	}
	scupper.RecordOf(w).SetRejection(new(rej))
	b.policy.FallbackHandler.ServeHTTP(w, r)
}

// exchange is a request that a circuit is judging.
type exchange struct {
	call    call
	request *http.Request
	record  *scupper.Record
	outer   record.Watcher
	began   int // the status with which the response began

	judged, returned, timedBody bool
	sending                     bool // the response began well, and its end is still to be reported
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// Progressed implements [record.Watcher].
func (e *exchange) Progressed() {
	if e.record.Status() != 0 || e.record.Stream() {
		e.judge(nil)
	}
	if e.outer != nil {
		e.outer.Progressed()
	}
}

func (e *exchange) judge(err error) {
	if e.judged {
		return
	}
	e.judged = true
	switch ctx, status := e.request.Context(), e.record.Status(); {
	case guard.Facts(e.record).Rejection != nil:
		e.call.report(refusal)
	case status != 0 && err == nil && !e.returned:
		e.sending, e.began = e.call.beginWith(e.request, status), status
	case err == nil && status != 0:
		e.call.endWith(e.request, status, false)
	case err != nil:
		e.call.end(ctx, status, err)
	case e.record.Stream():
		e.call.report(nothing)
	case ctx.Err() != nil: // it wrote nothing because it was cut short
		e.call.end(ctx, 0, ctx.Err())
	default:
		e.call.end(ctx, http.StatusOK, nil)
	}
}

func (e *exchange) end() {
	guard.Facts(e.record).Watch(e.outer)
	switch {
	case e.sending && e.returned && e.record.Status() != e.began && guard.Facts(e.record).Rejection == nil:
		e.call.endWith(e.request, e.record.Status(), e.record.Stream())
	case e.sending && e.returned && e.record.Status() == e.began:
		e.call.complete()
	case e.sending && guard.Facts(e.record).Rejection != nil: // a guard further in broke it off
		e.call.report(refusal)
	case e.sending: // as a reverse proxy does when its upstream breaks off
		e.call.end(e.request.Context(), e.record.Status(), errPanic)
	case e.returned:
		e.judge(nil)
	default:
		e.judge(errPanic)
	}
	if !e.timedBody { // which another goroutine may still be reading
		*e = exchange{}
		exchanges.Put(e)
	}
}
