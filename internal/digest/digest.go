// Package digest turns text that must not be shown into a short, stable name.
package digest

import (
	"crypto/sha256"
	"encoding/base64"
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
