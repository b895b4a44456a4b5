// Package record is what guards know about one request, and the ResponseWriter wrapper
// on which it rides. Users see a part of it as scupper.Record.
package record

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/client"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/stripe"
)

// Record is the status written to one wrapper, and the request's facts. A nil
// *Record knows nothing and ignores what it is told.
type Record struct {
	status     int
	facts      *Facts
	supervisor Supervisor
	hook       HeaderHook
	reply      *reply // nil unless the response is a call's
}

// Facts hold for the whole request. The status does not: a middleware between
// two guards may buffer or replace it.
type Facts struct {
	Rejection error  // a *scupper.Rejection or a *Refusal, if a guard ended the request
	Route     string // its pattern
	Late      bool   // its deadline passed before it was answered
	Personal  bool   // its response is for one user
	Reduced   bool   // its response is a cheap substitute
	Stripe    uint32 // of the counters that it adds to; requests on one core tend to share it

	Decisions []Decision // its refusals, shadow refusals and waits, in order

	stream, flushed bool
	expected        bool          // the request has been looked at for a call
	source          client.Source // of client
	client          string
	call            *call // nil unless the request claims to be one
	watcher         Watcher
	refusal         Refusal
	firstDecisions  [2]Decision
	memo            memo.Memo
}

// Track returns a writer to use in place of w, and the Record of what is written
// to it. Adjacent guards share one wrapper.
func Track(w http.ResponseWriter) (http.ResponseWriter, *Record) {
	tracked := join(w)
	if tracked == nil {
		tracked = newLoan().wrap(w)
	}
	return tracked, &tracked.record
}

// join returns a wrapper that shares the facts of one further out, or nil if there is none.
func join(w http.ResponseWriter) *writer {
	if tracked, ok := w.(*writer); ok {
		return tracked
	}
	if outer := Of(w); outer != nil {
		return &writer{ResponseWriter: w, record: Record{facts: outer.facts}}
	}
	return nil
}

// Of returns the Record nearest to w, following Unwrap methods, or nil.
func Of(w http.ResponseWriter) *Record {
	if tracked := nearest(w); tracked != nil {
		return &tracked.record
	}
	return nil
}

func nearest(w http.ResponseWriter) *writer {
	for {
		switch wrapper := w.(type) {
		case *writer:
			return wrapper
		case interface{ Unwrap() http.ResponseWriter }:
			w = wrapper.Unwrap()
		default:
			return nil
		}
	}
}

// Status returns the final status, or 0 if none has been written. For a call that has said how it
// ended, it is the status that stands for the call's code.
func (rec *Record) Status() int {
	if rec == nil {
		return 0
	}
	if rec.facts != nil && rec.facts.call != nil {
		return rec.callStatus()
	}
	return rec.status
}

// Facts returns the request's facts.
func (rec *Record) Facts() *Facts {
	if rec == nil || rec.facts == nil {
		return new(Facts)
	}
	return rec.facts
}

// Memo returns what adjacent guards have worked out about the request, or nil.
func (rec *Record) Memo() *memo.Memo {
	if rec == nil || rec.facts == nil {
		return nil
	}
	return &rec.facts.memo
}

// Stripe returns the stripe of the counters that the request is to add to.
func (rec *Record) Stripe() uint32 {
	if rec == nil || rec.facts == nil {
		return stripe.Local()
	}
	return rec.facts.Stripe
}

// NoteRoute sets the request's route, unless a guard further out has.
func (rec *Record) NoteRoute(pattern string) {
	if rec != nil && rec.facts != nil && rec.facts.Route == "" {
		rec.facts.Route = pattern
	}
}

// Client returns who the request is for, as far as the guards further out have said. The key is empty
// if it is the peer's address, and nobody has read that yet.
func (rec *Record) Client() (string, client.Source) {
	if rec == nil || rec.facts == nil {
		return "", client.Unknown
	}
	return rec.facts.client, rec.facts.source
}

// SetClient says who the request is for. It reports false if that is known already from as good a source.
func (rec *Record) SetClient(key string, source client.Source) bool {
	if rec == nil || rec.facts == nil {
		return true
	}
	if rec.facts.source >= source {
		return false
	}
	rec.facts.client, rec.facts.source = key, source
	return true
}

// Stream reports whether the response is long-lived, or has been flushed and so may be.
func (f *Facts) Stream() bool { return f.stream || f.flushed || f.call != nil && f.call.lingers() }

// Marked reports whether the response is known to be long-lived.
func (f *Facts) Marked() bool { return f.stream }

func (f *Facts) markFlushed() {
	if !f.flushed {
		f.flushed = true
		f.notify()
	}
}

// MarkStream notes that the response is long-lived.
func (f *Facts) MarkStream() {
	if !f.stream {
		f.stream = true
		f.notify()
	}
}

// Watcher is a guard that must know of a response's progress before the handler
// returns.
type Watcher interface {
	// Progressed is called when a status has been written, and when the response
	// is first flushed or marked as a stream.
	Progressed()
}

// Watch sets the request's watcher. It returns the one that it replaces, or nil:
// the new one must pass each call on to that, and put it back when done.
func (f *Facts) Watch(watcher Watcher) (outer Watcher) {
	outer, f.watcher = f.watcher, watcher
	return outer
}

func (f *Facts) notify() {
	if f.watcher != nil {
		f.watcher.Progressed()
	}
}
