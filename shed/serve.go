package shed

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/overload"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/internal/rpc"
)

// exchange is the part of an admission that follows an HTTP request through its handler.
type exchange struct {
	writer          http.ResponseWriter
	record          *record.Record
	outerWatcher    record.Watcher
	outerSupervisor record.Supervisor
	streamTimer     *time.Timer

	clientStream atomic.Bool // the body of a call has had several messages

	state  atomic.Int32
	stop   atomic.Pointer[context.CancelFunc]
	shared bool // a timer or a reader of the body may outlast the handler
}

// The states of an exchange.
const (
	committed  = iota // its answer will be the handler's
	recallable        // it may yet be cancelled
	cancelled
)

// serve runs the handler in ctx, or in r's context if that is nil. It reports false if the
// request was recalled, and so has no answer yet.
func (a *admission) serve(ctx context.Context, known memo.View, key string, next http.Handler, w http.ResponseWriter, rec *record.Record, r *http.Request) (answered bool) {
	var earlier http.Header
	if a.state.Load() != committed {
		var stop context.CancelFunc
		ctx, stop = context.WithCancel(or(ctx, a.ctx))
		defer stop()
		a.stop.Store(&stop)
		if a.state.Load() == cancelled { // before it had a context
			stop()
		}
		earlier = w.Header().Clone()
	}
	a.writer, a.record = w, rec
	facts := rec.Facts()
	facts.Expect(w, r)
	a.outerWatcher, a.outerSupervisor = facts.Watch(a), rec.Supervise(a)

	outcome := overload.Failed // if next panics
	defer func() {
		facts.Watch(a.outerWatcher)
		rec.Supervise(a.outerSupervisor)
		if a.streamTimer != nil {
			a.streamTimer.Stop()
		}
		answered = a.commit()
		if !answered {
			outcome = overload.Unmeasured
			record.RestoreHeader(w, earlier)
		}
		a.finish(known.Ended(), outcome)
		a.writer, a.record = nil, nil
	}()
	if stream := a.shedder.config.Stream; stream != nil && stream(r) {
		facts.MarkStream()
	}
	if facts.Marked() { // it may have been marked further out
		a.becomeStream()
	}
	if labelled := a.shedder.base.Introduce(or(ctx, a.ctx), a.writer, r, key, a.shedder.source, rand.Uint32()); labelled != nil {
		ctx = labelled
	}
	a.call(ctx, next, r)
	outcome = outcomeOf(a.record)
	return true
}

// call runs next on r, or on a copy if its context or body must differ.
func (a *admission) call(ctx context.Context, next http.Handler, r *http.Request) {
	uploads := r.ContentLength != 0 && r.Body != nil
	if ctx == nil && !uploads {
		next.ServeHTTP(a.writer, r)
		return
	}
	inner := r.WithContext(or(ctx, a.ctx))
	if uploads { // r's own body must stay: net/http looks at its type to honour Expect: 100-continue
		inner.Body, a.shared = upload{r.Body, a}, true
		if a.record.Facts().MayBeCall() {
			inner.Body = &messages{ReadCloser: inner.Body, several: &a.clientStream}
		}
	}
	defer guard.HandBack(r, inner)
	defer a.forgiveAbort()
	next.ServeHTTP(a.writer, inner)
}

// or returns a derived context, or else the request's own.
func or(derived, own context.Context) context.Context {
	if derived == nil {
		return own
	}
	return derived
}

// forgiveAbort lets a recalled request be answered, though its handler gave up as ReverseProxy does.
func (a *admission) forgiveAbort() {
	if a.state.Load() == cancelled {
		record.ForgiveAbort(recover())
	}
}

func outcomeOf(rec *record.Record) overload.Outcome {
	switch facts := rec.Facts(); {
	case facts.Rejection != nil:
		return overload.Unmeasured
	case facts.Late:
		return overload.Late
	case rec.Status() >= http.StatusInternalServerError:
		return overload.Failed
	}
	return overload.Served
}

// commit ends the time in which the request can be recalled. It reports false if it has been.
func (a *admission) commit() bool {
	return a.state.Load() == committed || a.state.CompareAndSwap(recallable, committed) || a.state.Load() == committed
}

// Recall implements [overload.Owner].
func (a *admission) Recall() bool {
	if !a.state.CompareAndSwap(recallable, cancelled) {
		return false
	}
	a.shedder.recalled = append(a.shedder.recalled, a)
	return true
}

// cancel ends the context of a recalled request.
func (a *admission) cancel() {
	if stop := a.stop.Load(); stop != nil {
		(*stop)()
	}
}

// Begin implements [record.Supervisor].
func (a *admission) Begin() bool {
	return a.commit() && (a.outerSupervisor == nil || a.outerSupervisor.Begin())
}

// Pause implements [record.Supervisor].
func (a *admission) Pause() {
	a.Ticket.Pause(a.shedder.now())
	if a.outerSupervisor != nil {
		a.outerSupervisor.Pause()
	}
}

// Resume implements [record.Supervisor].
func (a *admission) Resume() {
	a.Ticket.Resume(a.shedder.now())
	if a.outerSupervisor != nil {
		a.outerSupervisor.Resume()
	}
}

// Progressed implements [record.Watcher].
func (a *admission) Progressed() {
	if a.clientStream.Load() {
		a.record.NoteClientStream()
	}
	switch facts := a.record.Facts(); {
	case !facts.Flushed():
	case facts.Marked() || isEventStream(a.writer.Header()):
		a.becomeStream()
	case a.streamTimer == nil:
		a.streamTimer, a.shared = time.AfterFunc(record.StreamAge, a.becomeStream), true
		if s := a.shedder; a.Tracked() {
			s.core.Flushed(&a.Ticket, s.lock())
			s.unlock()
		}
	}
	if a.outerWatcher != nil {
		a.outerWatcher.Progressed()
	}
}

// becomeStream gives up the request's place, though it goes on.
func (a *admission) becomeStream() {
	a.commit()
	a.finish(clock.Now(), overload.Unmeasured)
}

func isEventStream(h http.Header) bool {
	mediaType, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
}

// upload is a request's body. The time spent waiting for it is the client's.
type upload struct {
	io.ReadCloser
	admission *admission
}

func (u upload) Read(p []byte) (int, error) {
	a := u.admission
	a.Ticket.Pause(a.shedder.now())
	defer func() { a.Ticket.Resume(a.shedder.now()) }()
	return u.ReadCloser.Read(p)
}

// messages is the body of a call. It tells a client's stream from a unary request.
type messages struct {
	io.ReadCloser
	frames  rpc.Frames
	several *atomic.Bool
}

func (m *messages) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	m.frames.Scan(p[:n])
	if m.frames.Messages > 1 {
		m.several.Store(true)
	}
	return n, err
}
