package scupper_test

import (
	"testing"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestPriority(t *testing.T) {
	var p scupper.Priority
	Equal(t, "zero value", p, scupper.PriorityNormal)
	Equal(t, "error", p.UnmarshalText([]byte(" Background\n")), nil)
	Equal(t, "from the context", scupper.PriorityFrom(scupper.WithPriority(t.Context(), p)), scupper.PriorityBackground)
	Equal(t, "unset", scupper.PriorityFrom(t.Context()), scupper.PriorityNormal)
	Equal(t, "out of range", scupper.Priority(100).String(), "critical")
	ErrorNames(t, p.UnmarshalText([]byte("urgent")), "urgent")
}
