package degrade

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const acceptEncoding = "Accept-Encoding"

// varyNames returns the request headers that select a response, and false if
// something else does.
func varyNames(h http.Header) ([]string, bool) {
	var names []string
	for _, line := range h["Vary"] {
		for name := range strings.FieldsFuncSeq(line, func(c rune) bool { return c == ',' || c == ' ' || c == '\t' }) {
			names = append(names, strings.Clone(http.CanonicalHeaderKey(name)))
		}
	}
	if h["Content-Encoding"] != nil { // not every client can read it, whatever Vary says
		names = append(names, acceptEncoding)
	}
	slices.Sort(names)
	return slices.Compact(names), !slices.Contains(names, "*")
}

// besidesEncoding returns the names that select what a response says, and not just how it is packed.
func besidesEncoding(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == acceptEncoding })
}

// variant encodes a request's values of those headers. An absent one differs from an
// empty one. Accept-Encoding is given apart, because compressing middleware may remove it.
func variant(names []string, h http.Header, encodings []string) string {
	var text []byte
	for _, name := range names {
		text = append(append(text, name...), ':')
		values := encodings
		if name != acceptEncoding {
			values = h[name]
		}
		for _, value := range values {
			text = append(append(strconv.AppendInt(text, int64(len(value)), 10), '='), value...)
		}
		text = append(text, ';')
	}
	return string(text)
}
