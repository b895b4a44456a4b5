package degrade

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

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
