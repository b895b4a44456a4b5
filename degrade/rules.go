package degrade

import (
	"net/http"
	"slices"
	"strings"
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

// replayable reports whether a response header describes the content, and not the
// connection, the moment or the caller.
func replayable(name string, h http.Header) bool {
	switch name = http.CanonicalHeaderKey(name); name {
	case "Connection", "Keep-Alive", "Te", "Transfer-Encoding", "Upgrade", "Age", "Date", "Content-Length", "Retry-After",
		"Authentication-Info", "Cache-Status", "Server-Timing", "Traceparent", "Traceresponse", "X-Request-Id":
		return false
	}
	return !strings.HasPrefix(name, "Proxy-") && !strings.Contains(name, "Ratelimit") &&
		!slices.ContainsFunc(h["Connection"], func(line string) bool { return strings.Contains(strings.ToLower(line), strings.ToLower(name)) })
}

// isError reports whether a stale response may stand in for this status (RFC 5861).
func isError(status int) bool {
	return status == http.StatusInternalServerError || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}
