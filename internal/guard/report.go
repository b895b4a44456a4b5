package guard

import (
	"context"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/record"
)

// Report tells the observer of a decision on the work done under ctx, and notes it in the request's
// record. Unless the work is an incoming request, w is nil. An admission that did not wait belongs
// to [Admissions.Add].
func (b *Base) Report(ctx context.Context, w http.ResponseWriter, e scupper.Event, waited time.Duration) {
	record.Of(w).Note(record.Decision{Guard: b.Name, Rule: e.Rule, Kind: uint8(e.Kind), Reason: uint8(e.Reason), Waited: waited})
	b.EmitFor(ctx, e, waited)
}

// EmitFor is [Base.Emit] for an event about the work done under ctx.
func (b *Base) EmitFor(ctx context.Context, e scupper.Event, waited time.Duration) {
	if b.contextual == nil {
		b.Emit(e)
		return
	}
	defer func() { b.logPanic(recover()) }()
	e.Guard = b.Name
	b.contextual.ObserveContext(ctx, e, waited)
}
