package ratelimit

import (
	"hash/maphash"
	"net/http"
	"regexp"
	"strings"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/header"
)

// callee is what a Retry-After may apply to, widest first. Each is a hash, so no credential is kept.
type callee struct {
	host   uint64 // the server, and the keys that the call was charged to
	token  uint64 // those, and the call's credentials
	caller uint64 // those, and the client

	// witness is the client or, if that is unknown, the token. One client counts once, however
	// many tokens it makes up.
	witness uint64
}

func calleeOf(r *http.Request, t *tab, client string) (c callee) {
	c.host = extend(0, guard.Host(r))
	for i := range t.items {
		if it := &t.items[i]; it.rule.Key != nil {
			c.host = extend(c.host, it.key)
		}
	}
	credentials := hashCredentials(r.Header) + hashCredentials(r.URL.Query())
	c.token = extend(c.host+credentials, r.URL.User.String())
	c.caller, c.witness = extend(c.token, client), c.token
	if client != "" {
		c.witness = extend(0, client)
	}
	return c
}

func extend(hash uint64, text string) uint64 {
	return maphash.Comparable(seed, struct {
		hash uint64
		text string
	}{hash, text})
}

// perCall matches names that look like those of credentials, but whose values change with each call
// and so would let every call escape its pause.
var perCall = regexp.MustCompile(`signature|idempotency|keyword|^authors?(_|$)|(page|pagination|next|continuation)[-_]?token`)

// hashCredentials sums the lasting credentials among headers or parameters.
func hashCredentials(fields map[string][]string) (sum uint64) {
	for name, values := range fields {
		name = strings.ToLower(name)
		if !header.IsCredential(name) || perCall.MatchString(name) {
			continue
		}
		for _, value := range values {
			unsigned, _, _ := strings.Cut(value, "Signature=")
			sum += extend(extend(0, name), unsigned)
		}
	}
	return sum
}
