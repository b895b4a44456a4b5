package degrade

import (
	"net/http"
	"slices"
)

// credentials is a set of the kinds that we can know of.
type credentials uint8

const (
	cookie credentials = 1 << iota
	otherCredential
)

func credentialsOf(r *http.Request) (set credentials) {
	if h := r.Header; len(h) > 0 {
		if len(h["Cookie"]) > 0 {
			set = cookie
		}
		if len(h["Authorization"])+len(h["Proxy-Authorization"])+len(h["X-Api-Key"]) > 0 {
			set |= otherCredential
		}
	}
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		set |= otherCredential
	}
	return set
}

// canonical returns an outgoing request with its header names as a server reads them.
func canonical(r *http.Request) *http.Request {
	r = r.WithContext(r.Context())
	r.Header = r.Header.Clone()
	var others []string
	for name := range r.Header {
		if name != http.CanonicalHeaderKey(name) {
			others = append(others, name)
		}
	}
	slices.Sort(others)
	for _, name := range others {
		proper := http.CanonicalHeaderKey(name)
		r.Header[proper] = append(r.Header[proper], r.Header[name]...)
		delete(r.Header, name)
	}
	return r
}

// conditional reports whether a request may get less than the whole response.
func conditional(r *http.Request) bool {
	return len(r.Header["If-None-Match"])+len(r.Header["If-Modified-Since"])+len(r.Header["Range"]) > 0
}

func isRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == ""
}

func isWrite(method string) bool {
	return !isRead(method) && method != http.MethodOptions && method != http.MethodTrace
}
