package retry

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/rpc"
)

// Transport retries the calls that go through next, or through
// [http.DefaultTransport] if next is nil. A request with a body is retried only if it
// has GetBody. Retries carry a Retry-Attempt header, by which a shedder drops them
// first.
//
// The caller gets the outcome of the last attempt that may have reached the server,
// with its body readable. So a *[scupper.Rejection] means that none did, unless
// its reason is [scupper.ReasonRecalled].
func (r *Retrier) Transport(next http.RoundTripper) http.RoundTripper {
	key := r.config.Key
	if key == nil {
		key = guard.Host
	}
	return guard.NewTransport(next, func(next http.RoundTripper, request *http.Request) (*http.Response, error) {
		if r.base.Skips(request) {
			return next.RoundTrip(request)
		}
		account := r.config.Budget.account(key(request))
		if account.begun.Add(1)%askEvery == 1 {
			client.From(request.Context())
		}
		defer account.ended.Add(1)
		first := r.attempt(next, request)
		if !r.worthRetrying(request, first) {
			return first.response, first.err
		}
		last := r.retry(next, request, account, first)
		return last.response, last.err
	})
}

// outcome is what one attempt got.
type outcome struct {
	response *http.Response
	err      error
	unsent   bool // it provably did not reach the server
}

func (r *Retrier) worthRetrying(request *http.Request, o outcome) bool {
	status := 0
	if o.err == nil {
		status = rpc.StatusOf(request, o.response)
	} else if guard.Refused(o.err) {
		return false
	}
	return r.config.Retryable(status, o.err) && guard.Replayable(request) && (o.unsent || r.config.Idempotent(request))
}

// retry makes the attempts after the first.
func (r *Retrier) retry(next http.RoundTripper, request *http.Request, account *account, best outcome) outcome {
	ctx, most := request.Context(), r.config.Attempts
	if r.config.AttemptsFor != nil {
		most = cmp.Or(max(r.config.AttemptsFor(request), 0), most)
	}
	for made, latest := 1, best; ; made++ {
		var asked time.Duration
		if latest.err == nil {
			var mayRetry bool
			if asked, mayRetry = askedWait(latest.response.Header); !mayRetry {
				return best
			}
		}
		wait, again := r.decide(ctx, account, guard.Caller(request), made, most, asked)
		if !again {
			return best
		}
		resume := time.Now().Add(wait)
		if latest.err == nil {
			detach(latest.response)
		}
		if guard.Sleep(ctx, time.Until(resume)) != nil || ctx.Err() != nil {
			if ctx.Err() == context.Canceled {
				return outcome{err: context.Cause(ctx)}
			}
			return best
		}
		repeated, err := repeat(request, made)
		if err != nil {
			return best
		}
		latest = r.attempt(next, repeated)
		if guard.Refused(latest.err) { // an earlier attempt may have been sent, whatever its error
			return best
		}
		if !latest.unsent || best.unsent {
			best = latest
		}
		if !r.worthRetrying(request, latest) {
			return best
		}
	}
}

// askedWait returns how long a server asks a client to wait, and whether it allows a retry. gRPC's
// pushback is finer than Retry-After, and so comes first.
func askedWait(h http.Header) (wait time.Duration, mayRetry bool) {
	wait, mayRetry = rpc.PushbackIn(h)
	if wait == 0 {
		wait, _ = header.RetryAfter(h, time.Now())
	}
	return wait, mayRetry
}

// repeat returns a copy of a request with a fresh body, marked as a retry.
func repeat(request *http.Request, retries int) (repeated *http.Request, err error) {
	repeated = request.Clone(request.Context())
	if repeated.Header == nil {
		repeated.Header = http.Header{}
	}
	repeated.Header.Set(header.RetryAttempt, strconv.Itoa(retries))
	if request.GetBody != nil {
		repeated.Body, err = request.GetBody()
	}
	return repeated, err
}

var errAttemptTimeout = fmt.Errorf("retry: the attempt timed out: %w", context.DeadlineExceeded)

func (r *Retrier) attempt(next http.RoundTripper, request *http.Request) outcome {
	var progress *progress
	if request.Method != http.MethodGet && !r.config.Idempotent(request) && guard.Replayable(request) {
		request, progress = traced(request)
	}
	if r.config.AttemptTimeout != 0 {
		next = timed{next, r.config.AttemptTimeout}
	}
	response, err := next.RoundTrip(request)
	return outcome{response, err, err != nil && progress.unsent(err)}
}

// timed bounds the time to a response's headers.
type timed struct {
	next    http.RoundTripper
	timeout time.Duration
}

func (t timed) RoundTrip(request *http.Request) (*http.Response, error) {
	// A deadline would also cut off the body, so the timer is one that can be stopped.
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.timeout, func() { cancel(errAttemptTimeout) })
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if !timer.Stop() && !guard.Refused(err) {
		if err == nil {
			guard.CloseBody(response)
		}
		err = errAttemptTimeout
	}
	if err != nil {
		cancel(nil)
		return nil, err
	}
	guard.AfterBody(response, func() { cancel(nil) })
	return response, nil
}
