package stack

import (
	"strings"

	"github.com/scupper-go/scupper/internal/digest"
	"github.com/scupper-go/scupper/internal/guard"
)

// name returns the name of one of the stack's guards.
func (s *Stack) name(kind string) string {
	if s.config.Name != "" {
		kind = s.config.Name + "." + kind
	}
	return safeName(kind)
}

var wildcards = strings.NewReplacer("{", "(", "}", ")", ":", "=")

// safeName makes the name of a guard or rule from a route, a host or a plan. Different
// texts give different names.
func safeName(text string) string {
	name := wildcards.Replace(text)
	if guard.CheckName(name) == nil && !strings.ContainsAny(text, "()=") {
		return name
	}
	name = strings.Map(func(c rune) rune {
		if guard.CheckName(string(c)) != nil {
			return '_'
		}
		return c
	}, name)
	const kept = 40 // with the digest, the most that a name may have
	return name[:min(len(name), kept)] + "~" + digest.Of(text)
}
