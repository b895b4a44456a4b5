package record

import (
	"maps"
	"net/http"
)

// Piece is the most that a followed request moves at once, so that a long transfer shows its progress.
const Piece = 32 << 10

// Follow returns a writer to use in place of w, for a supervisor that may take a response back even after
// it has begun. The body is sent in pieces, and Begin is asked before each. Detach is called before a
// hijack, and prevents it by returning false.
func Follow(w http.ResponseWriter, supervisor Supervisor, detach func() bool) http.ResponseWriter {
	return &writer{ResponseWriter: w, record: Record{facts: Of(w).Facts(), supervisor: supervisor}, detach: detach}
}

func (w *writer) followed() bool { return w.detach != nil }

// sendPieces sends p one piece at a time, for as long as the supervisor agrees.
func (w *writer) sendPieces(p []byte) (sent int, err error) {
	for w.record.supervisor.Begin() {
		n, piece := 0, p[sent:min(sent+Piece, len(p))]
		w.send(len(piece), func() { n, err = w.ResponseWriter.Write(piece) })
		sent += n
		if err != nil || n == 0 || sent == len(p) {
			return sent, err
		}
	}
	return sent, errTakenBack
}

// ForgiveAbort takes what was recovered from the handler of a request that was taken back. It panics
// again, unless the handler only gave up as ReverseProxy does, so that the request can still be answered.
func ForgiveAbort(recovered any) {
	if recovered != nil && recovered != http.ErrAbortHandler { //nolint:errorlint // net/http compares it by identity too
		panic(recovered)
	}
}

// RestoreHeader undoes what the handler of a request that was taken back did to w's header.
func RestoreHeader(w http.ResponseWriter, earlier http.Header) {
	clear(w.Header())
	maps.Copy(w.Header(), earlier)
}
