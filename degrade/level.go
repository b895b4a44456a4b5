package degrade

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Level is how far a service has degraded. Each includes the one before.
type Level uint8

// The levels.
const (
	LevelNormal   Level = iota
	LevelStale          // kept responses are served without calling the handler
	LevelReduced        // routes use their cheaper alternatives
	LevelReadOnly       // writes are refused, unless they are critical
)

var levelNames = []string{"normal", "stale", "reduced", "read_only"}

// String returns the level's name, such as "read_only".
func (l Level) String() string {
	if l > LevelReadOnly {
		return fmt.Sprintf("Level(%d)", uint8(l))
	}
	return levelNames[l]
}

// MarshalText returns the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level's name or number, however its case and words are set:
// "ReadOnly", "read-only" and "3" are the same.
func (l *Level) UnmarshalText(text []byte) error {
	plain := strings.NewReplacer(" ", "", "-", "", "_", "", `"`, "")
	name := strings.TrimPrefix(plain.Replace(strings.ToLower(strings.TrimSpace(string(text)))), "level")
	i := max(slices.Index([]string{"0", "1", "2", "3"}, name), slices.IndexFunc(levelNames, func(known string) bool { return plain.Replace(known) == name }))
	if i < 0 {
		return fmt.Errorf("degrade: level %.40q is not one of %s", text, strings.Join(levelNames, ", "))
	}
	*l = Level(i)
	return nil
}

type levelKey struct{}

// LevelFrom returns the level at which [Ladder.Handler] let a request in.
func LevelFrom(ctx context.Context) Level {
	level, _ := ctx.Value(levelKey{}).(Level)
	return level
}
