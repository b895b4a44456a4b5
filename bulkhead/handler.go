package bulkhead

import (
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/keyfunc"
)

// Handler caps the requests in next, and answers the others with 503. A request holds its place until
// next returns. If one client has far more than its share while another has none to take, a request of
// its that is stuck is ended: a stalled upload or download, or a GET or HEAD that is getting nowhere.
// As a last resort a write is timed out, as in [Bulkhead.Do].
func (b *Bulkhead) Handler(next http.Handler) http.Handler {
	keyOf, source := memo.NewFunc(b.config.Key), client.Configured
	if keyOf == nil && (b.config.MaxPerKey > 0 || b.config.Guaranteed > 0) {
		keyOf, source = guard.Peer, client.Peer
	}
	stage := memo.Before(next)
	return stage.Handler(func(w http.ResponseWriter, r *http.Request) {
		rec := record.Of(w)
		known := stage.Open(rec.Memo())
		if b.base.Exempts(known, r) {
			next.ServeHTTP(w, r)
			return
		}
		key := ""
		if keyOf != nil {
			key = known.Get(keyOf, r)
		}
		at := rec.Stripe()
		if !b.enter(r.Context(), key, at) {
			b.serve(key, source, at, next, w, r)
			return
		}
		defer b.leave(at)
		const noTrial = 1 // the requests without a pass are enough to find out whether labels are read
		guard.ServeWith(b.base.Introduce(r.Context(), w, r, key, source, noTrial), next, w, r)
	})
}

// serve decides on a request that has no pass, and answers it.
func (b *Bulkhead) serve(key string, source client.Source, at uint32, next http.Handler, w http.ResponseWriter, r *http.Request) {
	c := claim{key: key, stripe: at, client: guard.Client(w, r), keyIsClient: source == client.Configured && key != "" && key != keyfunc.Ambiguous}
	switch {
	case b.acquire(r.Context(), &c, w, r):
		defer b.release(&c)
		ctx := b.base.Introduce(r.Context(), w, r, key, source, rand.Uint32())
		if c.crowded {
			b.serveWatched(ctx, &c, next, w, r)
		} else {
			guard.ServeWith(ctx, next, w, r)
		}
	case c.cancelled:
		scupper.WriteError(w, r, context.Canceled)
	default:
		rej := b.rejection(c.reason, c.rule)
		b.base.Refuse(w, r, &rej)
	}
}

// serveWatched runs next so that it can be recalled, in ctx or in r's context if that is nil.
func (b *Bulkhead) serveWatched(ctx context.Context, c *claim, next http.Handler, w http.ResponseWriter, r *http.Request) {
	if ctx == nil {
		ctx = r.Context()
	}
	watch, ctx := b.newWatch(ctx, isSafe(r))
	defer watch.cancel(nil)
	watch.unblock = func() { expire(w, watch) }

	followed := record.Follow(w, supervisor{watch}, watch.settle) // nobody can see what moves after a hijack
	inner := r.WithContext(watch.allowTimeout(ctx))
	if r.Body != nil && r.Body != http.NoBody {
		inner.Body = &upload{body: r.Body, watch: watch, leftOpen: r.ProtoMajor == 1}
	}
	earlier := w.Header().Clone()

	b.follow(c, watch)
	defer func() {
		guard.HandBack(r, inner)
		if watch.settle() && !watch.unanswered() {
			return
		}
		record.ForgiveAbort(recover())
		b.answerRecalled(watch, earlier, w, r)
	}()
	next.ServeHTTP(followed, inner)
}

// answerRecalled answers for a handler that was recalled or timed out or, if its response has begun,
// breaks that off.
func (b *Bulkhead) answerRecalled(watch *watch, earlier http.Header, w http.ResponseWriter, r *http.Request) {
	if watch.begun {
		scupper.RecordOf(w).SetRejection(watch.cause)
		panic(http.ErrAbortHandler)
	}
	record.RestoreHeader(w, earlier)
	if watch.timedOut {
		scupper.WriteError(w, r, errTimedOut)
		return
	}
	b.base.Refuse(w, r, watch.cause)
}

// expire makes a recalled request's connection fail the transfers that wait on it. If w has no
// deadlines, an upload is still abandoned, and a download ends when its client goes.
func expire(w http.ResponseWriter, watch *watch) {
	controller, past := http.NewResponseController(w), time.Unix(1, 0)
	if watch.transfers > 0 {
		_ = controller.SetReadDeadline(past)
	}
	if watch.begun {
		_ = controller.SetWriteDeadline(past)
	}
}

// supervisor times a response's writes, and keeps a recalled request's handler from making more.
type supervisor struct{ watch *watch }

// Begin implements [record.Supervisor].
func (s supervisor) Begin() bool { return s.watch.advance() }

// Pause implements [record.Supervisor].
func (s supervisor) Pause() { s.watch.tally(1, 0) }

// Resume implements [record.Supervisor]. A write that has ended is progress, whatever its size.
func (s supervisor) Resume() { s.watch.tally(-1, progressBytes) }
