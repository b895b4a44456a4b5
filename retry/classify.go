package retry

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"

	"github.com/scupper-go/scupper/internal/backoff"
	"github.com/scupper-go/scupper/internal/guard"
)

// IsIdempotent reports whether RFC 9110 makes r's method safe to repeat, or r has
// an Idempotency-Key.
func IsIdempotent(r *http.Request) bool {
	switch r.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return r.Header.Get("Idempotency-Key") != "" || r.Header.Get("X-Idempotency-Key") != ""
}

// IsRetryable reports true for 408, 429, 500, 502, 503 and 504, and for any error
// but those that would only happen again: a bad certificate, an unknown host, a
// malformed request, an error marked [Permanent], or a healthy dependency's answer
// such as sql.ErrNoRows or a duplicate key.
func IsRetryable(status int, err error) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return err != nil && !hopeless(err)
}

func hopeless(err error) bool {
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	alert, _ := errors.AsType[*net.OpError](err)
	return certificate || notTLS || dns != nil && dns.IsNotFound || alert != nil && alert.Op == "remote error" ||
		guard.Malformed(err) || guard.AnswerIn(err) == guard.Final
}

// Permanent marks an error that is not to be retried, and that a breaker does not count
// against the dependency. It returns nil for nil.
func Permanent(err error) error { return backoff.Permanent(err) }
