package route

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/scupper-go/scupper/keyfunc"
)

// Matcher finds a request's route among patterns, for a program that has no router to ask. Unlike a
// ServeMux it accepts patterns that overlap: from the left, a literal segment wins over a wildcard,
// and that over the rest of a path. The zero value matches nothing.
type Matcher struct{ byHost map[string]*node }

// node is a place in the tree of the patterns' segments.
type node struct {
	literals   map[string]*node
	wildcard   *node
	ends, rest []pattern // those that end here, and those that take whatever follows
}

// NewMatcher returns a Matcher of patterns that are known to be well formed.
func NewMatcher(patterns []string) Matcher {
	m := Matcher{map[string]*node{}}
	for _, text := range patterns {
		name, _ := ParseName(text)
		p := split(name.Text)
		if host, segments, ok := strings.Cut(p.shape, "/"); ok {
			child(m.byHost, strings.ToLower(host)).add(segments, p)
		}
	}
	return m
}

func child(nodes map[string]*node, name string) *node {
	if nodes[name] == nil {
		nodes[name] = newNode()
	}
	return nodes[name]
}

func newNode() *node { return &node{literals: map[string]*node{}} }

func (n *node) add(segments string, p pattern) {
	for segment := range strings.SplitSeq(segments, "/") {
		switch segment {
		case "", "*":
			n.rest = append(n.rest, p)
			return
		case "{$}":
		case ":":
			n.wildcard = cmp.Or(n.wildcard, newNode())
			n = n.wildcard
		default:
			n = child(n.literals, unescape(segment))
		}
	}
	n.ends = append(n.ends, p)
}

// Route returns the pattern for r, or [keyfunc.Unmatched]. Dot segments, doubled slashes and a
// trailing slash make no difference, since the server behind may ignore them too.
func (m Matcher) Route(r *http.Request) string {
	segments := strings.TrimPrefix(path.Clean(r.URL.EscapedPath()), "/")
	host, _, _ := strings.Cut(r.Host, ":")
	if route := m.byHost[strings.TrimSuffix(strings.ToLower(host), ".")].find(segments, r.Method); route != "" {
		return route
	}
	return cmp.Or(m.byHost[""].find(segments, r.Method), keyfunc.Unmatched)
}

func (n *node) find(segments, method string) string {
	if n == nil {
		return ""
	}
	if segments == "" {
		return cmp.Or(forMethod(n.ends, method), forMethod(n.rest, method))
	}
	first, others, _ := strings.Cut(segments, "/")
	for _, next := range [...]*node{n.literals[unescape(first)], n.wildcard} {
		if route := next.find(others, method); route != "" {
			return route
		}
	}
	return forMethod(n.rest, method)
}

// forMethod returns the pattern that names the method, or else one that covers it, or "".
func forMethod(patterns []pattern, method string) (route string) {
	for _, p := range patterns {
		if p.method == method {
			return p.text
		}
		if covers(p.method, method) {
			route = p.text
		}
	}
	return route
}

func unescape(segment string) string {
	if plain, err := url.PathUnescape(segment); err == nil {
		return plain
	}
	return segment
}
