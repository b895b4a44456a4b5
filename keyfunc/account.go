package keyfunc

import (
	"strings"
	"unicode"
)

// Account returns the key of an account name, as [FormField] and [JSONField]
// return it: without regard to letter case or white space, and hashed.
func Account(name string) string { return Hash(foldAccount(name)) }

func foldAccount(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || c > unicode.MaxASCII && unicode.Is(unicode.Cf, c) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(c))
	}, name)
}

// candidates collects every value that a handler might take for the account.
type candidates struct {
	name      string
	seen      bool
	ambiguous bool
	members   int // of JSON objects, read so far
}

func (c *candidates) add(name string) {
	name = foldAccount(name)
	c.ambiguous = c.ambiguous || c.seen && name != c.name
	c.name, c.seen = name, true
}

func (c *candidates) key() string {
	if c.ambiguous {
		return Ambiguous
	}
	return Hash(c.name)
}
