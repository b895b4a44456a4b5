package degrade

import (
	"cmp"
	"iter"
	"net/http"
	"strings"

	"github.com/scupper-go/scupper/internal/header"
)

// isRoutine reports whether a header is one of those that most requests have, and that say nothing
// of who sent them. It saves searching their names.
func isRoutine(name string) bool {
	switch name {
	case "Accept", acceptEncoding, "Accept-Language", "Cache-Control", "Connection", "Content-Length", "Content-Type",
		"Dnt", "If-Modified-Since", "If-None-Match", "Origin", "Priority", "Referer", "Sec-Gpc", "Traceparent",
		"Upgrade-Insecure-Requests", "User-Agent", "X-Forwarded-Host", "X-Forwarded-Proto", "X-Request-Id":
		return true
	}
	return strings.HasPrefix(name, "Sec-Fetch-") || strings.HasPrefix(name, "Sec-Ch-")
}

// isBare reports whether h has only what HTTP libraries send unasked. Looking those up costs much
// less than ranging over the map.
func isBare(h http.Header) bool {
	defaults := [...]string{"User-Agent", acceptEncoding, "Accept"}
	others := len(h)
	for i := 0; others > 0 && others <= len(defaults)-i; i++ {
		if h[defaults[i]] != nil {
			others--
		}
	}
	return others == 0
}

func hasCookie(r *http.Request) bool { return len(r.Header["Cookie"]) > 0 }

// hasCredentials reports whether r has anything that may prove who sent it. A credential in the query
// does not count, because the query is part of every key.
func hasCredentials(r *http.Request) bool {
	if !isBare(r.Header) {
		for name := range r.Header {
			if !isRoutine(name) && name != "X-Forwarded-For" && header.IsCredential(name) {
				return true
			}
		}
	}
	return r.TLS != nil && len(r.TLS.PeerCertificates) > 0 || r.URL.User != nil
}

// maxTraits bounds the work that one request can ask for.
const maxTraits = 64

// trait is a header or a cookie by which a user may be recognised.
type trait struct {
	name, value string
	cookie      bool
}

func traitsOf(r *http.Request) iter.Seq[trait] {
	return func(yield func(trait) bool) {
		count := 0
		emit := func(t trait) bool {
			count++
			return count <= maxTraits && yield(t)
		}
		for name, values := range r.Header {
			if len(values) > 0 && name != "Cookie" && !isRoutine(name) && !emit(trait{name: name, value: values[0]}) {
				return
			}
		}
		for _, line := range r.Header["Cookie"] {
			for pair := range strings.SplitSeq(line, ";") {
				name, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
				if !emit(trait{name, value, true}) {
					return
				}
			}
		}
	}
}

func (t trait) String() string { return t.name + "=" + t.value }

// strength says how likely the trait is to come with all of a user's requests, and nobody else's.
func (t trait) strength(user string) int {
	switch {
	case user != "" && t.value == user:
		return 5
	case t.name == "Authorization":
		return 4
	case t.cookie && namesSession(t.name):
		return 3
	case header.IsCredential(t.name):
		return 2
	case t.cookie:
		return 1
	}
	return 0
}

// namesSession reports whether a cookie's name is like "session_id", "connect.sid" or "PHPSESSID". Such a
// cookie outlasts the CSRF tokens and analytics beside it.
func namesSession(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "session") || strings.HasSuffix(name, "sid")
}

// badgeOf returns the trait of r that best stands for its user, or else its peer. A write that does
// not pass through PerUser has no key, and is matched to its user's entries by this.
func badgeOf(r *http.Request, user string) string {
	var best trait
	for t := range traitsOf(r) {
		if cmp.Or(t.strength(user)-best.strength(user), len(t.value)-len(best.value)) > 0 {
			best = t
		}
	}
	if best.strength(user) == 0 {
		return peer(r)
	}
	return best.String()
}
