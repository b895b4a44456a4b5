// Package route matches the route patterns in a configuration to a request's.
package route

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/scupper-go/scupper/keyfunc"
)

// Index finds the values of a route, however many routes there are. Its keys are
// the shapes of patterns, without their method.
type Index[T any] map[string][]Entry[T]

// Entry is a value, and the method that it is for.
type Entry[T any] struct {
	Value  T
	Method string // empty for any
}

// Matches reports whether the entry is for a request's method. As in a ServeMux,
// GET covers HEAD.
func (e *Entry[T]) Matches(method string) bool { return covers(e.Method, method) }

func covers(wanted, method string) bool {
	return wanted == "" || wanted == method || wanted == http.MethodGet && (method == http.MethodHead || method == "")
}

// A pattern is a method, a host and a path, of which only the path is required.
var patternSyntax = regexp.MustCompile(`^(?:(\*|[A-Za-z-]+)[ \t]+)?([\w.-]*)(/[^\s,|]*)$`)

// pattern is a route as it is compared.
type pattern struct {
	text   string
	method string // empty for any
	shape  string
}

// parse reads a pattern from a configuration.
func parse(text string) (pattern, error) {
	text = strings.TrimSpace(text)
	parts := patternSyntax.FindStringSubmatch(text)
	if text != keyfunc.Unmatched && (parts == nil || slices.Contains(methods, strings.ToUpper(parts[2]))) {
		return pattern{}, fmt.Errorf(`%q must be one pattern such as "POST /login"`, text)
	}
	return split(text), nil
}

// split reads a pattern that is known to be well formed.
func split(text string) pattern {
	path := withoutMethod(text)
	method := strings.ToUpper(strings.TrimSpace(strings.TrimSuffix(text, path)))
	if method == "*" || method == "ANY" || method == "ALL" {
		method = ""
	}
	return pattern{text, method, string(appendShape(nil, path))}
}

// Add files value under a pattern.
func (index Index[T]) Add(text string, value T) error {
	p, err := parse(text)
	if err == nil {
		index[p.shape] = append(index[p.shape], Entry[T]{value, p.method})
	}
	return err
}

// Find returns the entries for the path of a request's route, in the order added.
func (index Index[T]) Find(route string) []Entry[T] {
	var usual [128]byte
	return index[string(appendShape(usual[:0], withoutMethod(route)))]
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

func withoutMethod(pattern string) string {
	for i := 0; i < len(pattern) && pattern[i] != '/'; i++ {
		if pattern[i] == ' ' || pattern[i] == '\t' {
			return strings.TrimLeft(pattern[i:], " \t")
		}
	}
	return pattern
}
