package shed

import (
	"net/http"

	"github.com/scupper-go/scupper/internal/record"
)

// closing tells a client not to reuse its connection, if shutdown has begun by the time that it is answered.
type closing struct {
	drainer *Drainer
	outer   record.HeaderHook
}

// watch sets the hook of a response, and returns the one that it replaces.
func (d *Drainer) watch(rec *record.Record) (outer record.HeaderHook) {
	outer = rec.BeforeHeaders(&d.closing)
	if outer != nil {
		rec.BeforeHeaders(&closing{d, outer})
	}
	return outer
}

// SetHeaders implements [record.HeaderHook].
func (c *closing) SetHeaders(status int, h http.Header) {
	if c.drainer.unready.Load() && status != http.StatusSwitchingProtocols {
		h.Set("Connection", "close") // on HTTP/2 this sends GOAWAY
	}
	if c.outer != nil {
		c.outer.SetHeaders(status, h)
	}
}
