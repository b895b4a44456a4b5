package scupper

import "net/http"

// Record is what the guards know about one request. It rides on a
// ResponseWriter wrapper that [Track] installs and [RecordOf] finds.
//
// Like the writer, a Record is for one goroutine at a time. A nil *Record is
// valid: it knows nothing and ignores what it is told.
type Record struct {
	status int
	shared *facts // &own, unless a Record further out came first
	own    facts
}

// facts hold for the whole request. The status does not: a middleware between
// two guards may buffer or replace it.
type facts struct {
	rejection   *Rejection
	watcher     Watcher
	route       string
	priority    Priority
	hasPriority bool
	stream      bool
	late        bool
}

// Track returns a writer to use in place of w, and the Record of what is written
// to it. Adjacent guards share one wrapper. The wrapper keeps flushing,
// hijacking, 1xx responses, sendfile and [http.ResponseController] working.
func Track(w http.ResponseWriter) (http.ResponseWriter, *Record) {
	if tracked, ok := w.(*writer); ok {
		return tracked, &tracked.record
	}
	tracked := &writer{ResponseWriter: w}
	tracked.record.shared = &tracked.record.own
	if outer := RecordOf(w); outer != nil {
		tracked.record.shared = outer.shared
	}
	return tracked, &tracked.record
}

// RecordOf returns the Record nearest to w, following Unwrap methods, or nil if
// nothing is tracking the request.
func RecordOf(w http.ResponseWriter) *Record {
	for {
		switch wrapper := w.(type) {
		case *writer:
			return &wrapper.record
		case interface{ Unwrap() http.ResponseWriter }:
			w = wrapper.Unwrap()
		default:
			return nil
		}
	}
}

// Status returns the response's final status, or 0 if none has been written. A
// handler that returns without writing one has answered 200.
func (rec *Record) Status() int {
	if rec == nil {
		return 0
	}
	return rec.status
}

// Rejection returns the refusal that ended the request, or nil.
func (rec *Record) Rejection() *Rejection { return rec.facts().rejection }

// SetRejection notes that a guard, not the handler, ended the request.
func (rec *Record) SetRejection(rej *Rejection) { rec.facts().rejection = rej }

// Route returns the pattern of the request's route, or "" if it is not known.
func (rec *Record) Route() string { return rec.facts().route }

// SetRoute notes the pattern of the request's route.
func (rec *Record) SetRoute(pattern string) { rec.facts().route = pattern }

// Priority returns the request's priority, and whether one has been set.
func (rec *Record) Priority() (Priority, bool) {
	f := rec.facts()
	return f.priority, f.hasPriority
}

// SetPriority sets the request's priority for the guards further in.
func (rec *Record) SetPriority(p Priority) {
	f := rec.facts()
	f.priority, f.hasPriority = p, true
}

// Stream reports whether the response is long-lived: it was flushed, hijacked
// or marked with [Record.MarkStream].
func (rec *Record) Stream() bool { return rec.facts().stream }

// MarkStream notes that the response is long-lived, so that its duration says
// nothing about load.
func (rec *Record) MarkStream() {
	if f := rec.facts(); !f.stream {
		f.stream = true
		f.notify()
	}
}

// Watcher is a guard that must know of a response's progress before the handler
// returns.
type Watcher interface {
	// Progressed is called when a status has been written, and when the response
	// becomes a stream.
	Progressed()
}

// Watch sets the request's watcher. It returns the one that it replaces, or nil:
// the new one must pass each call on to that, and put it back when done.
func (rec *Record) Watch(watcher Watcher) (outer Watcher) {
	f := rec.facts()
	outer, f.watcher = f.watcher, watcher
	return outer
}

func (f *facts) notify() {
	if f.watcher != nil {
		f.watcher.Progressed()
	}
}

// Late reports whether the request's deadline passed before it was answered.
func (rec *Record) Late() bool { return rec.facts().late }

// MarkLate notes that the request's deadline passed before it was answered.
func (rec *Record) MarkLate() { rec.facts().late = true }

func (rec *Record) facts() *facts {
	if rec == nil || rec.shared == nil {
		return new(facts)
	}
	return rec.shared
}
