package ratelimit

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/scupper-go/scupper/keyfunc"
)

// routeIndex finds the rules of a route, however many rules there are. Its keys
// are patterns without their method.
type routeIndex map[string][]routedRule

type routedRule struct {
	*rule
	method string // empty for any
}

func (index routeIndex) add(r *rule) error {
	for i, pattern := range r.Routes {
		method, path := splitPattern(strings.TrimSpace(pattern))
		if !strings.Contains(path, "/") && path != keyfunc.Unmatched || strings.ContainsAny(path, " \t") {
			return fmt.Errorf(`Routes[%d] is %q, must be a pattern such as "POST /login"`, i, pattern)
		}
		index[path] = append(index[path], routedRule{r, strings.ToUpper(method)})
	}
	return nil
}

// rules yields each rule of the route once.
func (index routeIndex) rules(route, method string, yield func(*rule)) {
	_, path := splitPattern(route)
	var last *rule // a rule's entries are adjacent
	for _, r := range index[path] {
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

func splitPattern(pattern string) (method, path string) {
	for i := range len(pattern) {
		switch pattern[i] {
		case '/':
			return "", pattern
		case ' ', '\t':
			return pattern[:i], strings.TrimLeft(pattern[i:], " \t")
		}
	}
	return "", pattern
}
