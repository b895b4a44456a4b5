package ratelimit

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
)

// Transport paces the calls that go through next, or through
// [http.DefaultTransport] if next is nil. A rule with no Key counts each host
// apart.
//
// A call waits its turn, first come first served: across the fleet with a Store,
// and otherwise in this process. If its turn would come after its deadline or
// Config.MaxWait, it fails at once with a *[scupper.Rejection] of status 503.
//
// After a 429 or 503 with Retry-After, this process holds its calls to that host
// and key for as long as the server asked, up to five minutes.
func (l *Limiter) Transport(next http.RoundTripper) http.RoundTripper {
	return guard.NewTransport(next, l.roundTrip)
}

func (l *Limiter) roundTrip(next http.RoundTripper, r *http.Request) (*http.Response, error) {
	if l.base.Skips(r) {
		return next.RoundTrip(r)
	}
	d := newDecision()
	defer d.release()
	shadow := l.base.Shadow()
	peer, err := l.awaitTurn(d, r, shadow)
	if err != nil {
		return guard.Unsent(r, err)
	}
	if l.conclude(d, shadow, nil, r) {
		rej := l.rejection(&d.enforced)
		rej.Status = http.StatusServiceUnavailable // it is not our own client who asked too often
		return guard.Unsent(r, &rej)
	}

	response, err := next.RoundTrip(r)
	if err == nil {
		l.pauses.note(peer, response)
		d.refundUnless(response.StatusCode)
	} else if _, unsent := errors.AsType[*scupper.Rejection](err); unsent {
		d.refundUnless(0)
	}
	return response, err
}

// awaitTurn returns once r may be sent, or d holds its refusal. In shadow mode it
// does not wait.
func (l *Limiter) awaitTurn(d *decision, r *http.Request, shadow bool) (callee, error) {
	ctx, giveUp := r.Context(), time.Now().Add(l.config.MaxWait)
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(giveUp) {
		giveUp = deadline
	}
	for ; ctx.Err() == nil; d.reset() {
		l.addRequest(d, nil, r, guard.Host)
		peer := calleeOf(r, &d.enforced)
		pause := l.pauses.left(peer)
		switch {
		case pause > max(time.Until(giveUp), 0):
			d.enforced.refuse(item{key: peer.host}, scupper.ReasonPaused, pause)
			return peer, nil
		case pause > 0 && !shadow:
			_ = guard.Sleep(ctx, pause) // the loop sees if ctx ended
			continue
		}
		if err := l.takeTurn(ctx, d, max(time.Until(giveUp), 0), shadow); err != nil {
			break
		}
		// If a pause began meanwhile, queue again, or all who waited would go at once.
		if shadow || d.enforced.reason != 0 || l.pauses.left(peer) == 0 {
			return peer, nil
		}
	}
	return callee{}, context.Cause(ctx)
}

// takeTurn reserves tokens up to maxWait ahead and waits for them. Its only error
// is that ctx ended.
func (l *Limiter) takeTurn(ctx context.Context, d *decision, maxWait time.Duration, shadow bool) error {
	for _, t := range [...]*tab{&d.enforced, &d.shadowed} {
		for i := range t.charges {
			t.charges[i].MaxWait = maxWait
		}
	}
	local, buckets := &turn{pacers: &l.pacers}, l.config.Store
	if buckets == nil {
		buckets = local
	}
	if err := l.decide(ctx, d, buckets); err != nil || shadow || d.enforced.reason != 0 {
		return err
	}
	var wait time.Duration
	for _, result := range d.enforced.results {
		wait = max(wait, result.Wait)
	}
	err := guard.Sleep(ctx, wait)
	if err != nil {
		local.cancel()
	}
	return err
}
