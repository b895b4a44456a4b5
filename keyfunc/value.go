package keyfunc

import (
	"net/http"
	"strings"

	"github.com/scupper-go/scupper/internal/header"
)

// maxPlainLen is the longest value kept as it is. Longer ones are hashed, which
// bounds what guards and observers hold.
const maxPlainLen = 128

// Header keys by the first value of a header. If the name suggests a credential
// (Authorization, X-API-Key, X-Auth-Token and so on) the value is hashed; use
// [Secret] for a credential under any other name.
func Header(name string) Func {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	return named(name, func(r *http.Request) string {
		if name == "Host" { // net/http moves it out of the map
			return strings.ToLower(r.Host)
		}
		return firstValue(r.Header, name)
	})
}

// Query keys by the first value of a query parameter, hashed as in [Header].
func Query(name string) Func {
	return named(name, func(r *http.Request) string { return r.URL.Query().Get(name) })
}

// Bearer keys by the hash of the token in "Authorization: Bearer".
func Bearer() Func {
	return func(r *http.Request) string {
		const scheme = "bearer"
		value := strings.TrimSpace(firstValue(r.Header, "Authorization"))
		if len(value) <= len(scheme) || value[len(scheme)] > ' ' || !strings.EqualFold(value[:len(scheme)], scheme) {
			return ""
		}
		return Hash(strings.TrimSpace(value[len(scheme):]))
	}
}

// Cookie keys by the hash of a cookie's value.
func Cookie(name string) Func {
	return func(r *http.Request) string {
		cookie, err := r.Cookie(name)
		if err != nil {
			return ""
		}
		return Hash(cookie.Value)
	}
}

// named trims the values of a named field, and hashes those that are long or
// may be secret.
func named(name string, value Func) Func {
	secret := header.IsCredential(name)
	return func(r *http.Request) string {
		key := strings.TrimSpace(value(r))
		if secret || len(key) > maxPlainLen {
			return Hash(key)
		}
		return key
	}
}

// firstValue is Header.Get for a name that is already canonical.
func firstValue(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
