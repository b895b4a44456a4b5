package ratelimit

import (
	"cmp"
	"context"
	"net/http"

	"github.com/scupper-go/scupper"
)

// Handler limits the requests that reach next. It answers a refused one with 429,
// or with 503 for a Global rule or a failing store.
func (l *Limiter) Handler(next http.Handler) http.Handler {
	plain, plainKey := l.plain, l.peer
	if plain != nil && plain.Key != nil {
		plainKey = plain.Key
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.base.Skips(r) {
			next.ServeHTTP(w, r)
			return
		}
		var d *decision
		if plain != nil {
			it := item{plain, plain.own.Load(), plainKey(r)}
			if l.admitPlain(w, &it) {
				next.ServeHTTP(w, r)
				return
			}
			d = newDecision()
			d.add(it.rule, it.plan, it.key, 1)
		} else {
			d = newDecision()
			l.addRequest(d, r, l.peer)
		}
		// Not the request's context, which a client can cancel by closing half of
		// its connection: it must be charged all the same. The store has a timeout.
		_ = l.decide(context.Background(), d, l.buckets)

		shadow := l.base.Shadow()
		refuse := l.conclude(d, shadow, w, r)
		if !shadow {
			l.config.Headers.write(w, &d.enforced)
		}
		switch {
		case refuse:
			rej := l.rejection(&d.enforced)
			d.release()
			l.base.Refuse(w, r, &rej)
		case d.enforced.byStatus || d.shadowed.byStatus:
			serveAndRefund(d, next, w, r)
			d.release()
		default:
			d.release()
			next.ServeHTTP(w, r)
		}
	})
}

// serveAndRefund charges by outcome. A request that panics stays charged.
func serveAndRefund(d *decision, next http.Handler, w http.ResponseWriter, r *http.Request) {
	w, record := scupper.Track(w)
	next.ServeHTTP(w, r)
	status := cmp.Or(record.Status(), http.StatusOK)
	if record.Rejection() != nil {
		status = 0
	}
	d.refundUnless(status)
}
