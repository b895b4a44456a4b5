package record

import "net/http"

// HeaderHook is a guard that sets response headers at the last moment. What it set earlier may be
// gone by then: a ReverseProxy clears the map after a 1xx.
type HeaderHook interface {
	// SetHeaders is called just before a final status is written, and with 101 before a hijack. It
	// may be called again for the same response, so a second call must do no harm.
	SetHeaders(status int, h http.Header)
}

// BeforeHeaders sets the hook of one wrapper. It returns the one that it replaces, or nil: the new
// one must pass each call on to that, and put it back with [Record.EndHook].
func (rec *Record) BeforeHeaders(hook HeaderHook) (outer HeaderHook) {
	outer, rec.hook = rec.hook, hook
	return outer
}

// EndHook puts the outer hook back once the handler has returned. If that wrote no status, the
// hook that is ending is first called for the 200 that net/http will send.
func (rec *Record) EndHook(w http.ResponseWriter, outer HeaderHook) {
	if rec.status == 0 {
		rec.hook.SetHeaders(http.StatusOK, w.Header())
	}
	rec.hook = outer
}
