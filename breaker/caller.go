package breaker

import (
	"hash/maphash"
	"net/http"
	"strings"

	"github.com/scupper-go/scupper/internal/guard"
)

// caller is who a call is for, as it came. A healthy circuit never reads it.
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

func (c caller) id() clientID {
	key := c.text
	if c.isAddress && strings.Count(key, ":") == 1 {
		key, _, _ = strings.Cut(key, ":")
	} else if c.isAddress && key != "" {
		key = guard.Caller(&http.Request{RemoteAddr: key})
	}
	return clientID(maphash.String(seed, key))
}
