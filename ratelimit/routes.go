package ratelimit

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/scupper-go/scupper/keyfunc"
)

// routeIndex finds the rules of a route, however many rules there are. Its keys
// are the shapes of patterns, without their method.
type routeIndex map[string][]routedRule

type routedRule struct {
	*rule
	method string // empty for any
}

// A pattern is a method, a host and a path, of which only the path is required.
var patternSyntax = regexp.MustCompile(`^(?:(\*|[A-Za-z-]+)\s+)?([\w.-]*)(/[^\s,|]*)$`)

func (index routeIndex) add(r *rule) error {
	for i, pattern := range r.Routes {
		method, path := "", keyfunc.Unmatched
		if pattern = strings.TrimSpace(pattern); pattern != path {
			parts := patternSyntax.FindStringSubmatch(pattern)
			if parts == nil || slices.Contains(methods, strings.ToUpper(parts[2])) {
				return fmt.Errorf(`Routes[%d] is %q, must be one pattern such as "POST /login"`, i, pattern)
			}
			method, path = strings.ToUpper(parts[1]), string(appendShape(nil, parts[2]+parts[3]))
		}
		if method == "*" || method == "ANY" || method == "ALL" {
			method = ""
		}
		index[path] = append(index[path], routedRule{r, method})
	}
	return nil
}

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// appendShape appends a path without the names of its wildcards, so that
// "/users/{id}", "/users/{userID}" and "/users/:id" are one route.
func appendShape(shape []byte, path string) []byte {
	for segment := range strings.SplitSeq(path, "/") {
		switch {
		case segment == "" || segment == "{$}":
		case segment[0] == '*' || strings.HasSuffix(segment, "...}"):
			segment = "*"
		case segment[0] == ':' || segment[0] == '{' && segment[len(segment)-1] == '}':
			segment = ":"
		}
		shape = append(append(shape, segment...), '/')
	}
	return shape[:len(shape)-1]
}

// rules yields each rule of the route once.
func (index routeIndex) rules(route, method string, yield func(*rule)) {
	var usual [128]byte
	var last *rule // a rule's entries are adjacent
	for _, r := range index[string(appendShape(usual[:0], withoutMethod(route)))] {
		matches := r.method == "" || r.method == method || r.method == http.MethodGet && (method == http.MethodHead || method == "")
		if matches && r.rule != last {
			last = r.rule
			yield(last)
		}
	}
}

// most returns the largest number of rules that one route has.
func (index routeIndex) most() (count int) {
	for _, rules := range index {
		count = max(count, len(rules))
	}
	return count
}

func withoutMethod(pattern string) string {
	for i := 0; i < len(pattern) && pattern[i] != '/'; i++ {
		if pattern[i] == ' ' || pattern[i] == '\t' {
			return strings.TrimLeft(pattern[i:], " \t")
		}
	}
	return pattern
}
