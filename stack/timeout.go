package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
)

// timed bounds a call, retries included, until its response begins. A deadline would also
// cut off streams, upgraded connections and long downloads. A body of known length must
// then never stall for as long.
type timed struct {
	next    http.RoundTripper
	timeout time.Duration
}

var errHostTimeout = fmt.Errorf("stack: the host's timeout passed: %w", context.DeadlineExceeded)

func (t timed) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	call := &timedCall{Context: ctx, expires: time.Now().Add(t.timeout)}
	timer := time.AfterFunc(t.timeout, func() { cancel(errHostTimeout) })
	response, err := t.next.RoundTrip(r.WithContext(call))
	call.answered.Store(true)
	if !timer.Stop() && !guard.Refused(err) {
		if err == nil {
			guard.CloseBody(response)
		}
		err = context.DeadlineExceeded // unwrapped, so that url.Error reports a timeout
	}
	if err != nil {
		cancel(nil)
		return nil, err
	}
	if response.ContentLength > 0 && response.Body != nil && response.Body != http.NoBody {
		response.Body = &timedBody{response.Body, timer, t.timeout}
	}
	guard.AfterBody(response, func() { cancel(nil) })
	return response, nil
}

// timedCall is a call's context. It tells of the timeout as of a deadline, so that the
// guards do not take it for a caller that has left.
type timedCall struct {
	context.Context
	expires  time.Time
	answered atomic.Bool
}

func (c *timedCall) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), errHostTimeout) {
		return context.DeadlineExceeded
	}
	return err
}

// Expires implements [guard.Provisional].
func (c *timedCall) Expires() (time.Time, bool) {
	if outer, ok := guard.Deadline(c.Context); ok && outer.Before(c.expires) {
		return outer, true
	}
	return c.expires, !c.answered.Load()
}

func (c *timedCall) Value(key any) any {
	if key == (guard.ProvisionalKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// timedBody runs a call's timer during each read.
type timedBody struct {
	io.ReadCloser
	timer   *time.Timer
	timeout time.Duration
}

func (b *timedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.timeout)
	defer b.timer.Stop()
	return b.ReadCloser.Read(p)
}
