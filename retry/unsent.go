package retry

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// progress is how far one attempt got. An error does not always show that: a cut TLS
// handshake is a plain EOF, and a failed dial may follow a send that net/http is replaying.
type progress struct {
	trace             httptrace.ClientTrace
	sought, connected atomic.Bool
}

// traced returns a copy of a request whose progress is noted.
func traced(request *http.Request) (*http.Request, *progress) {
	p := new(progress)
	p.trace.GetConn = func(string) { p.sought.Store(true) }
	p.trace.GotConn = func(httptrace.GotConnInfo) { p.connected.Store(true) }
	return request.WithContext(httptrace.WithClientTrace(request.Context(), &p.trace)), p
}

// unsent reports whether an attempt that ended with err provably sent nothing. p is nil if
// the attempt was not traced.
func (p *progress) unsent(err error) bool {
	if p != nil && p.sought.Load() {
		return !p.connected.Load()
	}
	op, _ := errors.AsType[*net.OpError](err)
	return op != nil && (op.Op == "dial" || op.Op == "proxyconnect")
}
