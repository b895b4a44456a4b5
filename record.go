package scupper

import (
	"errors"
	"net/http"

	"github.com/scupper-go/scupper/internal/record"
)

// Record is what the guards know about one request. It rides on a
// ResponseWriter wrapper that [Track] installs and [RecordOf] finds.
//
// Like the writer, a Record is for one goroutine at a time, and only while the
// request is being served. A nil *Record is valid: it knows nothing and ignores
// what it is told.
type Record record.Record

// Track returns a writer to use in place of w, and the Record of what is written
// to it. Adjacent guards share one wrapper. The wrapper keeps flushing,
// hijacking, 1xx responses, sendfile and [http.ResponseController] working.
func Track(w http.ResponseWriter) (http.ResponseWriter, *Record) {
	w, rec := record.Track(w)
	return w, (*Record)(rec)
}

// RecordOf returns the Record nearest to w, following Unwrap methods, or nil if
// nothing is tracking the request.
func RecordOf(w http.ResponseWriter) *Record { return (*Record)(record.Of(w)) }

// Status returns the response's final status, or 0 if none has been written. A
// handler that returns without writing one has answered 200.
//
// A gRPC or Connect call that a guard has followed has the status that stands for its
// code, such as 500 for Internal, although 200 was sent.
func (rec *Record) Status() int { return (*record.Record)(rec).Status() }

// Rejection returns the refusal that ended the request, or nil.
func (rec *Record) Rejection() *Rejection {
	if r, ok := errors.AsType[*record.Refusal](rec.shared().Rejection); ok {
		return &Rejection{Guard: r.Guard, Rule: r.Rule, Reason: Reason(r.Reason), Status: r.Status, RetryAfter: r.RetryAfter}
	}
	rej, _ := errors.AsType[*Rejection](rec.shared().Rejection)
	return rej
}

// SetRejection notes that a guard, not the handler, ended the request.
func (rec *Record) SetRejection(rej *Rejection) { rec.shared().Rejection = rej }

// Route returns the pattern of the request's route, if a guard with a Route function, or package metrics, has found it.
func (rec *Record) Route() string { return rec.shared().Route }

// Stream reports whether the response is long-lived: it was flushed, hijacked
// or marked with [Record.MarkStream]. A unary gRPC call is none, although it flushes.
func (rec *Record) Stream() bool { return rec.shared().Stream() }

// MarkStream notes that the response is long-lived, so that its duration says
// nothing about load.
func (rec *Record) MarkStream() { rec.shared().MarkStream() }

// Late reports whether the request's deadline passed before it was answered.
func (rec *Record) Late() bool { return rec.shared().Late }

func (rec *Record) shared() *record.Facts { return (*record.Record)(rec).Facts() }
