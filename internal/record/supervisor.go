package record

import (
	"context"
	"io"
	"os"
)

// Supervisor is a guard that may take a request back until its response begins, and that does
// not count the time for which the client keeps it waiting.
type Supervisor interface {
	// Begin is called before anything is sent. If it returns false, nothing is.
	Begin() bool

	// Pause and Resume are called around anything that may wait for the client.
	Pause()
	Resume()
}

// Supervise sets the supervisor of one wrapper. It returns the one that it replaces, or nil: the new
// one must pass each call on to that, and put it back when done.
func (rec *Record) Supervise(supervisor Supervisor) (outer Supervisor) {
	outer, rec.supervisor = rec.supervisor, supervisor
	return outer
}

// errTakenBack is what a handler gets for writing to a request that has been cancelled.
var errTakenBack = context.Canceled

// buffered is how much of a response net/http takes without touching the connection.
const buffered = 2048

// send calls write, which sends so many more bytes. The supervisor is paused if that may wait for the client.
func (w *writer) send(size int, write func()) {
	w.sent = int32(min(int(w.sent)+size, buffered+1))
	if supervisor := w.record.supervisor; supervisor != nil && w.sent > buffered {
		supervisor.Pause()
		defer supervisor.Resume()
	}
	write()
}

// handlersReader is a source that the handler gave to ReadFrom. The time spent in it is not the client's.
type handlersReader struct {
	io.Reader
	supervisor Supervisor
}

func (r handlersReader) Read(p []byte) (int, error) {
	r.supervisor.Resume()
	defer r.supervisor.Pause()
	return r.Reader.Read(p)
}

// isFile reports whether net/http may send src with sendfile, which a wrapper would prevent.
func isFile(src io.Reader) bool {
	if limited, ok := src.(*io.LimitedReader); ok {
		src = limited.R
	}
	_, ok := src.(interface{ Stat() (os.FileInfo, error) })
	return ok
}
