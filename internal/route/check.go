package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/scupper-go/scupper/keyfunc"
)

// Check returns an error that names the nearest route, if router can never give the pattern.
// Call it once the routes are in. It returns nil if router does not list its routes.
//
// A route function is asked for its routes with a request whose context has the method
// ListRoutes(patterns []string). It calls that method and returns [keyfunc.Unmatched]. So an
// adapter needs no import from this module, and a function that wraps another is checked too.
func Check(router keyfunc.Func, text string) error {
	wanted, err := parse(text)
	if err != nil || wanted.shape == keyfunc.Unmatched {
		return err
	}
	list := &listing{Context: context.Background()}
	if ask(list, router, wanted) != keyfunc.Unmatched || !list.given || slices.ContainsFunc(list.routes, wanted.overlaps) {
		return nil
	}
	if given, err := parse(ask(context.Background(), router, wanted)); err == nil && wanted.overlaps(given) {
		return nil // a wrapper knows a route that its router does not
	}
	message := fmt.Sprintf("%q names no route", text)
	if len(list.routes) == 0 {
		return errors.New(message + "; the router has none")
	}
	nearest := slices.MinFunc(list.routes, func(a, b pattern) int {
		return cmp.Or(cmp.Compare(wanted.distance(a), wanted.distance(b)), cmp.Compare(a.text, b.text))
	})
	return fmt.Errorf("%s; the nearest is %q", message, nearest.text)
}

// listing is the context that collects a router's routes.
type listing struct {
	context.Context
	given  bool
	routes []pattern
}

func (l *listing) ListRoutes(patterns []string) {
	l.given = true
	for _, text := range patterns {
		l.routes = append(l.routes, split(text))
	}
}

// ask returns the route of a request made up to match p. It returns "" if router panics, as a
// user's function may for want of something that a real request has.
func ask(ctx context.Context, router keyfunc.Func, p pattern) string {
	defer func() { _ = recover() }()
	host, path, _ := strings.Cut(p.shape, "/")
	r := &http.Request{
		Method: cmp.Or(p.method, http.MethodGet), Host: host, URL: &url.URL{Path: "/" + strings.TrimSuffix(path, "{$}")},
		Header: http.Header{}, Body: http.NoBody,
	}
	return router(r.WithContext(ctx))
}

// overlaps reports whether some request that p is for has the given route.
func (p pattern) overlaps(route pattern) bool {
	return p.shape == route.shape && p.sharesMethod(route)
}

func (p pattern) sharesMethod(route pattern) bool {
	return covers(p.method, route.method) || covers(route.method, p.method)
}

// distance says how unlike p a route is. The path counts before the method, and a route under
// a trailing wildcard is nearer than any other.
func (p pattern) distance(route pattern) int {
	const elsewhere = 1 << 16
	distance := 2 * edits(p.shape, route.shape)
	if !p.sharesMethod(route) {
		distance++
	}
	if prefix, wild := strings.CutSuffix(p.shape, "*"); wild && !strings.HasPrefix(route.shape+"/", prefix) {
		distance += elsewhere
	}
	return distance
}

// edits returns the Levenshtein distance between two texts.
func edits(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
