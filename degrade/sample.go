package degrade

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
)

// sample is how one request went. Its latency is negative if that says nothing.
type sample struct {
	latency           time.Duration
	failed, cancelled bool
}

// measure feeds the signals with a request, if it reached the handler.
func (x *exchange) measure(began time.Duration) {
	s, ok := x.sample(began)
	if !ok {
		return
	}
	for _, g := range x.ladder.automatic.gauges {
		g.add(s, x.client)
	}
}

func (x *exchange) sample(began time.Duration) (s sample, ok bool) {
	if x.hidden == byLevel {
		return s, false
	}
	s = sample{
		latency:   x.ladder.now() - began,
		failed:    x.status >= http.StatusInternalServerError || x.hidden == byError || !x.returned,
		cancelled: x.request.Context().Err() == context.Canceled,
	}
	if rej, refused := errors.AsType[*scupper.Rejection](x.facts.Rejection); refused && !x.facts.Late {
		// An open circuit stands for the failures that it saves. Other refusals say nothing of the handler.
		s.latency = -1
		return s, rej != nil && rej.Reason == scupper.ReasonBreakerOpen
	}
	if x.flushed != 0 {
		s.latency = x.flushed - began
	} else if x.facts.Stream() {
		s.latency = -1
	}
	return s, true
}
