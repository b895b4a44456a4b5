package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const (
	// maxExpanded bounds the bytes that are read once aliases are followed. Each node counts
	// as at least nodeBytes, which keeps every file without aliases within the bound.
	maxExpanded = 4 * MaxSize
	nodeBytes   = 4

	// maxMergeDepth ends a chain of "<<" keys, which may be a cycle.
	maxMergeDepth = 16
)

// A reader fills a policy from YAML nodes, and notes every mistake with its line.
type reader struct {
	problems
	expanded int
	stopped  bool // aliases went past a bound, so nothing more is read
}

// A key is one that a mapping may have.
type key struct {
	name string
	read readFunc
}

type readFunc func(r *reader, at *field, node *yaml.Node)

func (r *reader) fail(node *yaml.Node, at *field, format string, args ...any) {
	if r.stopped || r.full() {
		return
	}
	r.addAt(node.Line, at, format, args...)
	for ; at != nil; at = at.parent {
		r.unread[at.String()] = true
	}
}

func (r *reader) stop(node *yaml.Node, at *field, format string, args ...any) {
	r.fail(node, at, format, args...)
	r.stopped = true
}

// follow returns the node that an alias stands for, or any other node itself.
func (r *reader) follow(at *field, node *yaml.Node) *yaml.Node {
	target := node
	if node.Kind == yaml.AliasNode {
		target = node.Alias
	}
	r.expanded += max(nodeBytes, len(target.Value))
	if r.expanded > maxExpanded {
		r.stop(node, at, "aliases expand the file to over %d MiB", maxExpanded>>20)
	}
	return target
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// A pair is a key of a mapping, as its naming spells it, and the key's value.
type pair struct {
	name, id   string
	key, value *yaml.Node
}

// pairs returns the pairs of a mapping that have a valid name, each name once. Those that
// it merges with "<<" come after its own, which override them.
func (r *reader) pairs(at *field, node *yaml.Node, names naming, depth int) []pair {
	if depth > maxMergeDepth {
		r.stop(node, at, `"<<" merges a mapping into itself, or over %d deep`, maxMergeDepth)
	}
	if r.stopped || isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		r.fail(node, at, `want "name: value" pairs, not %s`, describe(node))
		return nil
	}
	var own, merged []pair
	seen := map[string]*yaml.Node{}
	for both := range slices.Chunk(node.Content, 2) {
		key, value := r.follow(at, both[0]), r.follow(at, both[1])
		if r.stopped || r.full() {
			return nil
		}
		if key.Kind != yaml.ScalarNode {
			r.fail(key, at, "want a name, not %s", describe(key))
			continue
		}
		if key.Value == "<<" {
			for _, item := range items(value) {
				merged = append(merged, r.pairs(at, r.follow(at, item), names, depth+1)...)
			}
			continue
		}
		name, id, err := names.read(plainSpaces(key.Value))
		if err != nil {
			r.fail(key, at, "%v", err)
		} else if first := seen[id]; first != nil {
			r.fail(key, at, "%q is a duplicate of %q on line %d", key.Value, first.Value, first.Line)
		} else {
			seen[id] = key
			own = append(own, pair{name, id, key, value})
		}
	}
	for _, p := range merged {
		if seen[p.id] == nil {
			seen[p.id] = p.key
			own = append(own, p)
		}
	}
	return own
}

// items returns the items of a list. Any other node stands for a list of one.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a mapping"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.60q%s", node.Value, colonHint(node.Value))
}

func colonHint(text string) string {
	if strings.Contains(text, ":") {
		return " (a colon needs a space after it)"
	}
	return ""
}

// fields reads a mapping that has fixed keys.
func (r *reader) fields(at *field, node *yaml.Node, keys []key) {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	known := func(text string) (name, id string, err error) {
		id = fold(text)
		for _, name := range names {
			if fold(name) == id {
				return name, id, nil
			}
		}
		return "", "", unknownField(text, names)
	}
	for _, p := range r.pairs(at, node, known, 0) {
		r.source.lines[at.key(p.name).String()] = p.key.Line
		keys[slices.Index(names, p.name)].read(r, at.key(p.name), p.value)
	}
}

func unknownField(text string, names []string) error {
	advice := suggest(text, names...)
	if strings.HasPrefix(fold(text), "burst") {
		advice = `a burst is part of its limit, with no comma, as in "limit: 10/s burst 15"`
	} else if _, _, err := routeNaming(text); err == nil && strings.Contains(text, " /") {
		advice = `a route belongs directly under "routes", indented like the others`
	}
	return fmt.Errorf("unknown field %.60q%s; %s", text, colonHint(text), advice)
}

// entries reads a mapping from names that the user chooses to settings.
func entries[T any](into *map[string]T, names naming, keys func(*T) []key) readFunc {
	return func(r *reader, at *field, node *yaml.Node) {
		for _, p := range r.pairs(at, node, names, 0) {
			var entry T
			r.source.lines[at.entry(p.name).String()] = p.key.Line
			r.fields(at.entry(p.name), p.value, keys(&entry))
			if *into == nil {
				*into = map[string]T{}
			}
			(*into)[p.name] = entry
		}
	}
}

// scalar reads a single value.
func scalar[T any](into *T, parse func(string) (T, error)) readFunc {
	return func(r *reader, at *field, node *yaml.Node) {
		text, err := scalarText(node)
		if err == nil {
			*into, err = parse(text)
		}
		if err != nil {
			r.fail(node, at, "%v", err)
		}
	}
}

func scalarText(node *yaml.Node) (string, error) {
	text := plainSpaces(node.Value)
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", fmt.Errorf("want a single value, not %s", describe(node))
	case text == "" || isNull(node):
		return "", errors.New("has no value; give it one, or remove it")
	}
	return text, nil
}

// plainSpaces trims text, and turns each run of white space of any kind into one space.
func plainSpaces(text string) string { return strings.Join(strings.Fields(text), " ") }

// list reads a list, each item of which may hold several values.
func list[T any](into *[]T, parse func(string) ([]T, error)) readFunc {
	return func(r *reader, at *field, node *yaml.Node) {
		for _, item := range items(node) {
			if r.stopped {
				return
			}
			var values []T
			scalar(&values, parse)(r, at, r.follow(at, item))
			*into = append(*into, values...)
		}
	}
}
