// Package digest turns text that must not be shown into a short, stable name.
package digest

import (
	"crypto/sha256"
	"encoding/base64"
	"net/netip"
	"strings"
)

// Len is the length of a digest: 128 bits of SHA-256 in URL-safe base64.
const Len = 22

// Append appends the digest of text to dst.
func Append(dst []byte, text string) []byte {
	var usual [256]byte // most keys and tokens are copied without allocating
	sum := sha256.Sum256(append(usual[:0], text...))
	return base64.RawURLEncoding.AppendEncode(dst, sum[:16])
}

// Of returns the digest of text.
func Of(text string) string {
	var buf [Len]byte
	return string(Append(buf[:0], text))
}

// UnlessAddress returns a key as it may be shown: an IP address or network as it is, and
// any other as its digest, in case it is a secret.
func UnlessAddress(key string) string {
	_, notAddr := netip.ParseAddr(key)
	_, notPrefix := netip.ParsePrefix(key)
	if (notAddr == nil || notPrefix == nil) && !strings.Contains(key, "%") { // a zone can be any text
		return key
	}
	return Of(key)
}
