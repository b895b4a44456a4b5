package route

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/scupper-go/scupper/keyfunc"
)

// Audit checks one guard's patterns against its router, and remembers what it found.
type Audit struct {
	Guard  string
	Router keyfunc.Func

	settings []setting
	begun    atomic.Bool
	problem  atomic.Value // a string
}

type setting struct{ field, pattern string }

// Add notes a pattern, and the field of the configuration that holds it.
func (a *Audit) Add(field, pattern string) { a.settings = append(a.settings, setting{field, pattern}) }

// Check returns an error for each pattern that names no route.
func (a *Audit) Check() error {
	var problems []error
	for _, s := range a.settings {
		if err := Check(a.Router, s.pattern); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", s.field, err))
		}
	}
	err, text := errors.Join(problems...), ""
	if err != nil {
		text = err.Error()
	}
	a.problem.Store(text)
	return err
}

// CheckOnce logs the error of Check at its first call. A guard calls it for each request,
// because routes may be added until the first one.
func (a *Audit) CheckOnce() {
	if a.begun.Load() || a.begun.Swap(true) {
		return
	}
	if err := a.Check(); err != nil {
		slog.Error("scupper: a setting has no effect, because its route does not exist", "guard", a.Guard, "error", err)
	}
}

// Problem returns the text of the last check's error, or "".
func (a *Audit) Problem() string {
	text, _ := a.problem.Load().(string)
	return text
}

// Follow makes the first request's check now if the audit that a replaces has made its own, so
// that no request waits for it after a change of settings.
func (a *Audit) Follow(old *Audit) {
	if old.begun.Load() {
		a.CheckOnce()
	}
}
