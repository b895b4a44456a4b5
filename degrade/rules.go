package degrade

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// directives is what Cache-Control says about keeping a response.
type directives struct {
	public bool
	forbid bool // it may not be stored by a shared cache, or not served stale

	// onError is how old it may be in place of an error, if limited is set.
	limited bool
	onError time.Duration
}

func parseDirectives(lines []string) (d directives) {
	var fresh time.Duration
	for _, line := range lines {
		// A quoted comma can only give rise to a directive that is not there. So one
		// that permits is believed only on a line with no quotes.
		for directive := range strings.SplitSeq(line, ",") {
			name, value, _ := strings.Cut(directive, "=")
			switch strings.ToLower(strings.TrimSpace(name)) {
			case "public":
				d.public = d.public || !strings.Contains(line, `"`)
			case "private", "no-store", "no-cache", "must-revalidate", "proxy-revalidate", "s-maxage":
				d.forbid = true
			case "max-age":
				fresh = seconds(value)
			case "stale-if-error":
				d.limited, d.onError = true, seconds(value)
			}
		}
	}
	d.onError += fresh
	return d
}

func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(strings.Trim(text, `" `), 10, 31) // junk is 0, and too much the most
	return time.Duration(n) * time.Second
}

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
	h := make(http.Header, len(r.Header))
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		h[http.CanonicalHeaderKey(name)] = slices.Concat(h[http.CanonicalHeaderKey(name)], r.Header[name])
	}
	r = r.WithContext(r.Context())
	r.Header = h
	return r
}

// conditional reports whether a request may get less than the whole response.
func conditional(r *http.Request) bool {
	return len(r.Header["If-None-Match"])+len(r.Header["If-Modified-Since"])+len(r.Header["Range"]) > 0
}

// These tell a cache further out not to keep a response. A header with no values is
// never sent, and gets through wrappers that cannot be unwrapped.
const (
	markPersonal = "Scupper-Personal"
	markReduced  = "Scupper-Reduced"
)

// describesContent reports whether a header is plainly about the page. Any other may have
// been set for one user, by authentication between the cache and the handler.
func describesContent(name string) bool {
	switch name = http.CanonicalHeaderKey(name); name {
	case "Cache-Control", "Etag", "Expires", "Last-Modified", "Link", "Vary", "Accept-Ranges", "Referrer-Policy",
		"Permissions-Policy", "Strict-Transport-Security", "X-Content-Type-Options", "X-Frame-Options", "X-Robots-Tag":
		return true
	}
	return strings.HasPrefix(name, "Content-") || strings.HasPrefix(name, "Access-Control-") || strings.HasPrefix(name, "Cross-Origin-")
}

func forbidsStoring(r *http.Request) bool {
	return slices.ContainsFunc(r.Header["Cache-Control"], func(line string) bool { return strings.Contains(strings.ToLower(line), "no-store") })
}

// unfit reports whether a response's headers rule out keeping it, Cache-Control
// aside. Handlers can write to the map in any spelling, and net/http sends that.
func unfit(h http.Header) bool {
	for name, values := range h {
		if strings.HasPrefix(name, http.TrailerPrefix) {
			return true
		}
		switch canonical := http.CanonicalHeaderKey(name); canonical {
		case "Set-Cookie", "Trailer", "Content-Range":
			return true
		case "Cache-Control", "Vary":
			if name != canonical {
				return true
			}
		case "Content-Type":
			if len(values) > 0 && strings.HasPrefix(values[0], "text/event-stream") {
				return true
			}
		}
	}
	return false
}

// varyNames returns the request headers that select a response, and false if
// something else does.
func varyNames(h http.Header) ([]string, bool) {
	var names []string
	for _, line := range h["Vary"] {
		for name := range strings.FieldsFuncSeq(line, func(c rune) bool { return c == ',' || c == ' ' || c == '\t' }) {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), !slices.Contains(names, "*")
}

// variant encodes a request's values of those headers. An absent one differs from an
// empty one.
func variant(names []string, h http.Header) string {
	var text []byte
	for _, name := range names {
		text = append(append(text, name...), ':')
		for _, value := range h[name] {
			text = append(append(strconv.AppendInt(text, int64(len(value)), 10), '='), value...)
		}
		text = append(text, ';')
	}
	return string(text)
}

// replayable reports whether a response header describes the content, and not the
// connection, the moment or the caller.
func replayable(name string, h http.Header) bool {
	switch name = http.CanonicalHeaderKey(name); name {
	case "Connection", "Keep-Alive", "Te", "Transfer-Encoding", "Upgrade", "Age", "Date", "Content-Length", "Retry-After",
		"Authentication-Info", "Cache-Status", "Server-Timing", "Traceparent", "Traceresponse", "X-Request-Id", markPersonal:
		return false
	}
	return !strings.HasPrefix(name, "Proxy-") && !strings.Contains(name, "Ratelimit") &&
		!slices.ContainsFunc(h["Connection"], func(line string) bool { return strings.Contains(strings.ToLower(line), strings.ToLower(name)) })
}

// isError reports whether a stale response may stand in for this status (RFC 5861).
func isError(status int) bool {
	return status == http.StatusInternalServerError || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

// isWithdrawal reports whether this status means that the page is no longer there for
// whoever asked.
func isWithdrawal(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusPermanentRedirect, http.StatusUnauthorized, http.StatusForbidden, http.StatusUnavailableForLegalReasons:
		return true
	}
	return false
}

func isRead(method string) bool {
	return method == http.MethodGet || method == http.MethodHead || method == ""
}

func isWrite(method string) bool {
	return !isRead(method) && method != http.MethodOptions && method != http.MethodTrace
}
