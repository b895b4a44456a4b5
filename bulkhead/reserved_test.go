package bulkhead_test

import (
	"errors"
	"testing"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestReservedPlacesAreKeptForHigherPriorities(t *testing.T) {
	b := Must(bulkhead.New(bulkhead.Config{MaxConcurrent: 20, Reserved: 2}))
	for _, step := range []struct {
		priority scupper.Priority
		inFlight int
		rule     string
	}{
		{scupper.PriorityBackground, 16, "priority"},
		{scupper.PriorityLow, 16, "priority"},
		{scupper.PriorityNormal, 18, "priority"},
		{scupper.PriorityCritical, 20, "total"},
	} {
		var err error
		for err == nil {
			_, err = b.Acquire(scupper.WithPriority(t.Context(), step.priority), "")
		}
		rejection, _ := errors.AsType[*scupper.Rejection](err)
		Equal(t, "rule", rejection.Rule, step.rule)
		Equal(t, "places taken at "+step.priority.String(), b.Stats().InFlight, step.inFlight)
	}

	_, err := bulkhead.New(bulkhead.Config{MaxConcurrent: 20, Reserved: 11})
	ErrorNames(t, err, "Reserved")
}
