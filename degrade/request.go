package degrade

import (
	"net/http"
	"strings"

	"github.com/scupper-go/scupper/internal/guard"
)

// address is a URL. Those that we serve and those that we call never meet, whatever
// Host a client sends.
type address struct {
	host, path, query string
	secure, outgoing  bool
}

func incomingAddress(r *http.Request) address {
	at := address{host: r.Host, secure: r.TLS != nil}
	if r.RequestURI == "" {
		at.path, at.query = r.URL.EscapedPath(), r.URL.RawQuery
	} else { // which is the same at every depth of a router
		at.path, at.query, _ = strings.Cut(r.RequestURI, "?")
	}
	return at
}

func outgoingAddress(r *http.Request) address {
	at := address{guard.Host(r), r.URL.EscapedPath(), r.URL.RawQuery, r.URL.Scheme == "https", true}
	if r.Host != "" && r.Host != r.URL.Host {
		at.host += " " + r.Host
	}
	return at
}

// resource returns the address without its query.
func (at address) resource() address {
	at.query = ""
	return at
}

func isRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == ""
}

func isWrite(method string) bool {
	switch method {
	case http.MethodOptions, http.MethodTrace, "QUERY", "PROPFIND", "REPORT", "SEARCH":
		return false
	}
	return !isRead(method)
}
