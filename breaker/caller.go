package breaker

import (
	"hash/maphash"
	"net/http"

	"github.com/scupper-go/scupper/internal/guard"
)

// caller is who a call is for, as it came. A healthy circuit never reads it, and so
// does not pay for parsing an address.
type caller struct {
	text      string
	isAddress bool // text is a request's RemoteAddr
}

// callerOf returns the named client or, if the name is empty, r's peer.
func callerOf(name string, r *http.Request) caller {
	if name != "" {
		return caller{text: name}
	}
	return caller{r.RemoteAddr, true}
}

// clientID stands for a client's key, which may be long or secret.
type clientID uint64

var seed = maphash.MakeSeed()

// id parses an address only the first time.
func (c *caller) id() clientID {
	if c.isAddress {
		*c = caller{text: guard.PeerAt(c.text)}
	}
	return clientID(maphash.String(seed, c.text))
}
