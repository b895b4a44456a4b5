package shed

import (
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/scupper-go/scupper/internal/rpc"
)

const (
	// routeSegments is deep enough for /api/v1/orders/search.
	routeSegments = 4

	// maxWord is the length past which a path's segment or a parameter's name is taken for an ID.
	maxWord = 24

	// These bound the name of a kind.
	maxNameLength, maxNamedParameters = 200, 8
)

// kindID hashes the kind of work that r asks for: its route, and the names of its query's
// parameters in any order. A wrong guess is safe. Kinds that are taken for one are told apart
// by what each client costs, and one that is taken for many is watched as a whole.
func (s *Shedder) kindID(route string, r *http.Request) uint64 {
	var id, names uint64
	if route != "" {
		id = maphash.String(s.seed, route)
	} else {
		var usual [128]byte
		id = maphash.Bytes(s.seed, appendShape(usual[:0], r))
	}
	if r.URL.RawQuery == "" {
		return id
	}
	for parameter := range strings.SplitSeq(r.URL.RawQuery, "&") {
		h := maphash.String(s.seed, parameterName(parameter))
		names |= 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63)
	}
	return maphash.Comparable(s.seed, [2]uint64{id, names})
}

// kindName describes the kind of work that r asks for, as in "GET /orders/*?page&sort".
func kindName(route string, r *http.Request) string {
	if route == "" {
		route = string(appendShape(nil, r))
	}
	if r.URL.RawQuery == "" {
		return strings.Clone(printable(route))
	}
	var names []string
	for parameter := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if name := parameterName(parameter); len(names) < maxNamedParameters && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return strings.Clone(printable(route + "?" + strings.Join(names, "&")))
}

// coversManyPaths reports whether a route's pattern is a catch-all, such as a gateway's "/". It says
// less about a request than its path does.
func coversManyPaths(route string) bool {
	if route == "" {
		return false
	}
	switch route[len(route)-1] {
	case '/', '*':
		return true
	case '}':
		return strings.HasSuffix(route, "...}")
	}
	return false
}

// appendShape appends r's method and the first segments of its path, with a star for each ID. The name
// of a gRPC method has no ID, however long it is.
func appendShape(shape []byte, r *http.Request) []byte {
	shape = append(append(shape, r.Method[:min(len(r.Method), 8)]...), ' ')
	path := r.URL.Path
	if rpc.IsMethod(path) {
		return append(shape, path...)
	}
	for i, start, segments, digits := 0, 0, 0, false; i <= len(path) && segments <= routeSegments; i++ {
		if i < len(path) && path[i] != '/' {
			digits = digits || path[i]-'0' <= 9
			continue
		}
		if segments > 0 {
			shape = append(shape, '/')
		}
		if segment := path[start:i]; len(segment) > maxWord || digits && !isVersion(segment) {
			shape = append(shape, '*')
		} else {
			shape = append(shape, segment...)
		}
		start, digits = i+1, false
		segments++
	}
	return shape
}

func isVersion(segment string) bool { return len(segment) == 2 && segment[0] == 'v' }

func parameterName(parameter string) string {
	name, _, _ := strings.Cut(parameter, "=")
	if len(name) > maxWord || strings.ContainsAny(name, "0123456789") {
		return "*"
	}
	return name
}

// printable makes a client's text short and safe to show.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text[:min(len(text), maxNameLength)])
}
