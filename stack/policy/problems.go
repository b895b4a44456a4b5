package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxProblems bounds an error's text, and the time spent looking for nearest names.
const maxProblems = 100

// A field is a place in a policy. The nil *field is the whole policy.
type field struct {
	parent  *field
	name    string
	isEntry bool // the name is the user's, such as a route's pattern
}

func (f *field) key(name string) *field   { return &field{f, name, false} }
func (f *field) entry(name string) *field { return &field{f, name, true} }

// String returns the field as a file spells it, such as routes["GET /cart"].user_limit.
func (f *field) String() string { return f.spell(func(key string) string { return key }) }

func (f *field) spell(spellKey func(string) string) string {
	switch {
	case f == nil:
		return ""
	case f.isEntry:
		return fmt.Sprintf("%s[%.*q]", f.parent.spell(spellKey), maxName, f.name)
	case f.parent == nil:
		return spellKey(f.name)
	}
	return f.parent.spell(spellKey) + "." + spellKey(f.name)
}

// goName returns the name of the struct field for a file's key.
func goName(key string) string {
	words := strings.Split(strings.Replace(key, "ipv6", "IPv6", 1), "_")
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// problems collects the mistakes in one policy.
type problems struct {
	source *source // nil for a Go value
	found  []problem
	unread map[string]bool // the fields that the reader has reported, and those around them
}

type problem struct {
	line int
	text string
}

func (ps *problems) full() bool { return len(ps.found) > maxProblems }

// add notes a mistake in a field's value, unless the value could not be read at all.
func (ps *problems) add(at *field, format string, args ...any) {
	if !ps.unread[at.String()] {
		ps.addAt(ps.source.line(at), at, format, args...)
	}
}

// addAt notes a mistake on a line, which is zero if it is unknown.
func (ps *problems) addAt(line int, at *field, format string, args ...any) {
	if ps.full() {
		return
	}
	place := "policy: Policy." + at.spell(goName)
	if ps.source != nil {
		place = ps.source.name
		if line > 0 {
			place += fmt.Sprint(":", line)
		}
		if at != nil {
			place += ": " + at.String()
		}
	}
	ps.found = append(ps.found, problem{line, place + ": " + fmt.Sprintf(format, args...)})
}

// err returns the mistakes one to a line, in the order of the file, or nil.
func (ps *problems) err() error {
	var all []error
	slices.SortStableFunc(ps.found, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	for _, p := range ps.found {
		all = append(all, errors.New(p.text))
	}
	if ps.full() {
		all[maxProblems] = fmt.Errorf("policy: stopped after %d errors", maxProblems)
	}
	return errors.Join(all...)
}
