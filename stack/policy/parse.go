package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

// MaxSize is the most bytes that a policy file may have.
const MaxSize = 2 << 20

// source is the text that a policy was read from.
type source struct {
	name  string
	lines map[string]int // by field

	// These are set only by Load.
	path string
	data []byte
}

// line returns the line of a field or else of the nearest field around it, or zero.
func (s *source) line(at *field) int {
	if s == nil || at == nil {
		return 0
	}
	return cmp.Or(s.lines[at.String()], s.line(at.parent))
}

// Parse reads and checks a policy in YAML or JSON, encoded as UTF-8 or as UTF-16 with a byte
// order mark. Its error lists every mistake, one to a line, as "name:line: field: problem".
// A text with no settings is an error; "{}" is the policy that sets nothing.
func Parse(name string, data []byte) (*Policy, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: the file is over the limit of %d MiB", name, MaxSize>>20)
	}
	p := &Policy{source: &source{name: name, lines: map[string]int{}}}
	r := &reader{problems: problems{source: p.source, unread: map[string]bool{}}}
	if root := r.document(data); root != nil {
		r.fields(top, root, policyKeys(p))
	}
	if !r.stopped {
		r.checkPolicy(p)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return p, nil
}

// document returns the root of the one document that is not empty, or nil.
func (r *reader) document(data []byte) (root *yaml.Node) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			if root == nil {
				r.addAt(0, top, `the file is empty; write "{}" for a policy that sets nothing`)
			}
			return root
		case err != nil:
			r.syntaxError(err)
			return nil
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			r.addAt(document.Line, top, `a second document begins here, and a policy is one; remove the "---"`)
			return root
		default:
			root = document.Content[0]
		}
	}
}

// syntaxError notes an error of the YAML library, with its usual cause.
func (r *reader) syntaxError(err error) {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		r.addAt(0, top, "%v", err)
		return
	}
	message := fmt.Sprintf("%.200s", syntax.Message)
	if syntax.ContextMsg != "" && syntax.ContextMark.Line > 0 {
		message += fmt.Sprintf(" %s that begins on line %d", syntax.ContextMsg, syntax.ContextMark.Line)
	}
	switch {
	case syntax.Stage == yaml.ReaderStage:
		message += "; save the file as UTF-8 text"
	case strings.Contains(syntax.Message, "expected ','"):
		message += `; close every bracket, and inside brackets put a route with a wildcard in quotes, as in "GET /users/{id}"`
	case strings.Contains(syntax.Message, "cannot start any token"):
		message += "; indent with spaces, not tabs, and remove any backticks"
	case strings.Contains(syntax.Message, "expected ':'"), strings.Contains(syntax.Message, "mapping values are not allowed"):
		message += `; each key needs a colon and a plain space after it, and a comment begins with "#"`
	}
	r.addAt(syntax.Mark.Line, top, "%s", message)
}
