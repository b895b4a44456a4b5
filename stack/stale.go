package stack

import (
	"net/http"
	"slices"
	"strings"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
)

// keepShared keeps the copies of a route with "stale: shared". It stands outside the
// program's authentication, so it keeps only the answers to requests that presented nothing
// by which they could have been let in. [Stack.User] keeps a named user's copies apart.
func (s *Stack) keepShared(next http.Handler) http.Handler {
	kept := s.sharedCopies().Handler(next)
	return memo.Beside(kept).Handler(func(w http.ResponseWriter, r *http.Request) {
		if mayProveIdentity(r) {
			record.Of(w).Facts().Personal = true
		}
		kept.ServeHTTP(w, r)
	})
}

// mayProveIdentity reports whether r has anything by which it could be let in. A token in the
// query is part of a copy's key, but the copy would outlast the token.
func mayProveIdentity(r *http.Request) bool {
	for name := range r.Header {
		if !provesNothing(name) {
			return true
		}
	}
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if name, _, _ := strings.Cut(pair, "="); namesToken(name) {
			return true
		}
	}
	return userName(r) != ""
}

var tokenEndings = []string{"auth", "credential", "jwt", "key", "password", "secret", "session", "sig", "signature", "token"}

// namesToken reports whether a query parameter is named like "api_key", and not like "keyword" or "author".
func namesToken(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(tokenEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// provesNothing reports whether a header is one that browsers, proxies or tracers add to
// everyone's requests. Any other may be a credential, whatever its name.
func provesNothing(name string) bool {
	switch name {
	case "Accept", "Accept-Charset", "Accept-Encoding", "Accept-Language", "Cache-Control", "Connection", "Content-Length", "Content-Type",
		"Dnt", "If-Modified-Since", "If-None-Match", "Keep-Alive", "Origin", "Pragma", "Priority", "Referer", "Save-Data", "Te",
		"Upgrade-Insecure-Requests", "User-Agent", "X-Requested-With",
		"Cdn-Loop", "Cf-Connecting-Ip", "Cf-Ipcountry", "Cf-Ray", "Cf-Visitor", "Fastly-Client-Ip", "Fly-Client-Ip", "Forwarded", "True-Client-Ip",
		"Via", "X-Amz-Cf-Id", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "X-Forwarded-Scheme",
		"X-Forwarded-Server", "X-Original-Forwarded-For", "X-Real-Ip", "X-Request-Start", "X-Scheme",
		"X-Envoy-Attempt-Count", "X-Envoy-Expected-Rq-Timeout-Ms", "X-Envoy-External-Address", "Grpc-Timeout", "Retry-Attempt",
		"B3", "Baggage", "Sentry-Trace", "Traceparent", "Tracestate", "X-Amzn-Trace-Id", "X-Cloud-Trace-Context", "X-Correlation-Id", "X-Request-Id":
		return true
	}
	return slices.ContainsFunc([]string{"Sec-Ch-", "Sec-Fetch-", "Sec-Gpc", "X-B3-", "X-Datadog-"}, func(start string) bool { return strings.HasPrefix(name, start) })
}

// rejectOrServeStale answers a request that was shed with a public copy, if there is one.
func (s *Stack) rejectOrServeStale(w http.ResponseWriter, r *http.Request, rej *scupper.Rejection) {
	switch {
	case s.options.Reject != nil:
		s.options.Reject(w, r, rej)
	case s.current.Load().copies:
		s.ladder.Reject(w, r, rej)
	default:
		rej.ServeHTTP(w, r)
	}
}
