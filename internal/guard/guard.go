// Package guard is the part of every guard that carries out scupper.Options.
package guard

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
)

// Base is a guard's name, options and shadow switch.
type Base struct {
	Name       string
	Admissions Admissions // those under no rule

	options    scupper.Options
	contextual scupper.ContextObserver // the observer, if it is one
	shadow     atomic.Bool
	carrier    client.Carrier
	probes     Probes
	skip       *memo.Func // nil without Options.Skip
}

// New returns a Base. An empty name becomes the guard's kind, unless the guard
// keeps state in a shared store, where a default would let two guards mix it.
func New(kind, name string, shared bool, options scupper.Options) (*Base, error) {
	if name == "" {
		if shared {
			return nil, errors.New("Config.Name is required with a Store, so that guards do not share state by accident")
		}
		name = kind
	}
	if err := CheckName(name); err != nil {
		return nil, fmt.Errorf("Config.Name: %w", err)
	}
	b := &Base{Name: name, options: options}
	b.contextual, _ = options.Observer.(scupper.ContextObserver)
	b.shadow.Store(options.Shadow)
	b.Admissions = b.AdmissionsOf("")
	if options.Skip != nil {
		b.skip = memo.NewTest(options.Skip, b.skips)
	}
	return b, nil
}

const maxNameLen = 64

// CheckName accepts names that need no escaping in a header, label or Redis key.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameLen {
		return fmt.Errorf("%.80q must have 1 to %d characters", name, maxNameLen)
	}
	for _, c := range name {
		if c < ' ' || c > '~' || c == '"' || c == '\\' || c == ':' || c == '{' || c == '}' {
			return fmt.Errorf(`%q must be printable ASCII without " \ : { }`, name)
		}
	}
	return nil
}

// Shadow reports whether the guard is in shadow mode.
func (b *Base) Shadow() bool { return b.shadow.Load() }

// SetShadow switches shadow mode.
func (b *Base) SetShadow(on bool) { b.shadow.Store(on) }

// skippedProbes is how many health probes Options.Skip may exempt at once.
const skippedProbes = 100

// Skips reports whether r is exempt.
func (b *Base) Skips(r *http.Request) bool { return b.options.Skip != nil && b.skips(r) }

// Exempts is Skips for a Handler, which shares the answer with the guards next to it.
func (b *Base) Exempts(known memo.View, r *http.Request) bool {
	return b.skip != nil && known.Get(b.skip, r) != ""
}

// SkipsAt is Exempts for a guard that has no other use for the memo.
func (b *Base) SkipsAt(stage memo.Stage, w http.ResponseWriter, r *http.Request) bool {
	return b.skip != nil && b.Exempts(stage.Open(record.Of(w).Memo()), r)
}

func (b *Base) skips(r *http.Request) bool {
	return b.options.Skip(r) && (r.RemoteAddr == "" || !HealthPath(r) || b.probes.Allow(r, skippedProbes) || b.SkipsAnyPath(r))
}

// SkipsAnyPath reports whether r is exempt for another reason than its path, such as its sender.
func (b *Base) SkipsAnyPath(r *http.Request) bool {
	if b.options.Skip == nil {
		return false
	}
	elsewhere := r.WithContext(r.Context())
	elsewhere.URL = &url.URL{Path: "/", RawQuery: r.URL.RawQuery}
	return b.options.Skip(elsewhere)
}

// Observed reports whether events are worth building.
func (b *Base) Observed() bool { return b.options.Observer != nil }

// Emit sends e to the observer, under the guard's name. An observer's panic is logged: it
// could otherwise end the program or strand a permit.
func (b *Base) Emit(e scupper.Event) {
	if b.Observed() {
		defer func() { b.logPanic(recover()) }()
		e.Guard = b.Name
		b.options.Observer.Observe(e)
	}
}

// Outcome returns the kind of a decision's event.
func Outcome(refused, shadow bool) scupper.EventKind {
	switch {
	case !refused:
		return scupper.EventAdmitted
	case shadow:
		return scupper.EventShadowRefused
	}
	return scupper.EventRefused
}

// Refuse answers r with rej. It allocates only for Options.Reject.
func (b *Base) Refuse(w http.ResponseWriter, r *http.Request, rej *scupper.Rejection) {
	record.Of(w).Refuse(record.Refusal{Guard: rej.Guard, Rule: rej.Rule, Reason: uint8(rej.Reason), Status: rej.Status, RetryAfter: rej.RetryAfter})
	if b.options.Reject == nil {
		rej.ServeHTTP(w, r)
		return
	}
	header.SkipUpload(w.Header(), r)
	b.options.Reject(w, r, new(*rej))
}

func (b *Base) logPanic(value any) {
	if value != nil {
		slog.Error("scupper: an observer panicked", "guard", b.Name, "panic", value)
	}
}
