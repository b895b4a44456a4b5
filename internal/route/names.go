package route

import (
	"context"
	"slices"
	"strings"

	"github.com/scupper-go/scupper/keyfunc"
)

// Name is a pattern from a configuration, taken apart.
type Name struct {
	Text   string // with the method in upper case, and one space after it
	Method string // empty for any
	ID     string // the same for all spellings of the route
}

// ParseName reads a pattern from a configuration.
func ParseName(text string) (Name, error) {
	p, err := parse(text)
	if err != nil {
		return Name{}, err
	}
	return Name{strings.TrimSpace(p.method + " " + withoutMethod(p.text)), p.method, p.method + " " + p.shape}, nil
}

// Checker returns [Check] for one router and many patterns. It lists the routes once, so a
// pattern that names one costs the same however many there are.
func Checker(router keyfunc.Func) func(text string) error {
	list := &listing{Context: context.Background()}
	ask(list, router, split("/"))
	byShape := map[string][]pattern{}
	for _, route := range list.routes {
		byShape[route.shape] = append(byShape[route.shape], route)
	}
	return func(text string) error {
		if wanted, err := parse(text); err == nil && slices.ContainsFunc(byShape[wanted.shape], wanted.overlaps) {
			return nil
		}
		return Check(router, text)
	}
}

// Nearest returns the first of names that is the fewest edits from word, and how many they are.
func Nearest(word string, names ...string) (nearest string, distance int) {
	for i, name := range names {
		if d := edits(word, name); i == 0 || d < distance {
			nearest, distance = name, d
		}
	}
	return nearest, distance
}
