package header

import (
	"slices"
	"strings"
)

var credentialWords = []string{"auth", "bearer", "cookie", "credential", "jwt", "key", "pass", "secret", "session", "sig", "token"}

// IsCredential reports whether the name of a header or a parameter suggests that its value is a credential.
func IsCredential(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(name, word) })
}
