package degrade

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
)

// sample is how one request went. Its latency is negative if that says nothing.
type sample struct {
	latency           time.Duration
	failed, cancelled bool
}

// timing is where a request's latency comes from. The zero value reads the clock afresh.
type timing struct {
	known memo.View
	began time.Duration
}

// measure feeds the signals with a request, if it reached the handler.
func (x *exchange) measure(t timing) {
	s, ok := x.sample(t.began, t.known.Ended()-x.ladder.start)
	if !ok {
		return
	}
	for _, g := range x.ladder.automatic.gauges {
		g.add(s, x.facts.Stripe, x.client)
	}
}

func (x *exchange) sample(began, ended time.Duration) (s sample, ok bool) {
	if x.hidden == byLevel {
		return s, false
	}
	s = sample{
		latency:   ended - began,
		failed:    max(x.status, x.layer.Status()) >= http.StatusInternalServerError || x.hidden == byError || !x.returned,
		cancelled: x.request.Context().Err() == context.Canceled,
	}
	if x.facts.Rejection != nil && !x.facts.Late {
		// An open circuit stands for the failures that it saves. Other refusals say nothing of the handler.
		s.latency = -1
		return s, reasonOf(x.facts.Rejection) == scupper.ReasonBreakerOpen
	}
	if x.flushed != 0 {
		s.latency = x.flushed - began
	} else if x.facts.Stream() {
		s.latency = -1
	}
	return s, true
}

// reasonOf returns the reason of a refusal in either of the forms that a record holds.
func reasonOf(refusal error) scupper.Reason {
	if noted, ok := errors.AsType[*record.Refusal](refusal); ok {
		return scupper.Reason(noted.Reason)
	}
	if rej, _ := errors.AsType[*scupper.Rejection](refusal); rej != nil {
		return rej.Reason
	}
	return 0
}
