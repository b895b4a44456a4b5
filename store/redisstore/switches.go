package redisstore

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/store"
)

//go:embed switches.lua
var switchesSource string

var switchesScript = redispipe.NewScript(switchesSource)

func (s *Store) switchesKey() string { return s.prefix + "{switches}" }

// Put implements [store.Switches]. Other replicas see the switch within a second.
// It returns [store.ErrFull] if [store.MaxSwitches] others are set.
func (s *Store) Put(ctx context.Context, name, value string, ttl time.Duration) (store.Switch, error) {
	if err := store.CheckSwitch(name, value, ttl); err != nil {
		return store.Switch{}, err
	}
	reply, err := s.run(ctx, switchesScript, s.switchesKey(), store.MaxSwitches, name, value, redispipe.Milliseconds(ttl), redispipe.Milliseconds(ttl), 0)
	if err != nil {
		return store.Switch{}, err
	}
	if reply.Val() == int64(0) {
		return store.Switch{}, fmt.Errorf("%w: %d switches are set", store.ErrFull, store.MaxSwitches)
	}
	stored := readSwitches(reply)
	s.mirror.merge(stored)
	return stored[name].Switch, nil
}

// Snapshot implements [store.Switches]. It keeps its switches through an outage.
func (s *Store) Snapshot() store.Snapshot {
	if current := s.mirror.current.Load(); current != nil {
		return *current
	}
	return nil
}

// syncSwitches learns what Redis has, and puts back what Redis has lost in a
// restart or a failover. If that fails, the next poll tries again.
func (s *Store) syncSwitches(ctx context.Context) {
	keys, args := []string{s.switchesKey()}, []any{store.MaxSwitches}
	reply, err := s.pipe.Run(ctx, switchesScript, keys, args...)
	if err != nil {
		return
	}
	for name, lost := range s.mirror.merge(readSwitches(reply)) {
		args = append(args, name, lost.Value, time.Until(lost.Expires).Milliseconds(), time.Until(lost.kept).Milliseconds(), lost.Version)
	}
	if len(args) > 1 {
		_, _ = s.pipe.Run(ctx, switchesScript, keys, args...)
	}
}

// keptSwitch is a switch, and when nothing that it replaced can be left anywhere.
type keptSwitch struct {
	store.Switch
	kept time.Time
}

func readSwitches(reply *redis.Cmd) map[string]keptSwitch {
	rows, _ := reply.Slice()
	switches, now := make(map[string]keptSwitch, len(rows)), time.Now()
	after := func(field any) time.Time {
		ms, _ := field.(int64)
		return now.Add(time.Duration(ms) * time.Millisecond)
	}
	for _, row := range rows {
		if fields, _ := row.([]any); len(fields) == 5 {
			name, _ := fields[0].(string)
			value, _ := fields[1].(string)
			version, _ := fields[4].(int64)
			switches[name] = keptSwitch{store.Switch{Value: value, Version: uint64(version), Expires: after(fields[2])}, after(fields[3])}
		}
	}
	return switches
}

// mirror is this process's copy of the switches.
type mirror struct {
	mu      sync.Mutex
	known   map[string]keptSwitch
	current atomic.Pointer[store.Snapshot]
}

// merge takes the newer version of each switch, and returns those of which Redis
// has an older one or none.
func (m *mirror) merge(stored map[string]keptSwitch) (lost map[string]keptSwitch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, next, lost := time.Now(), maps.Clone(stored), map[string]keptSwitch{}
	for name, mine := range m.known {
		theirs := stored[name]
		live := mine.Value != "" && mine.Expires.After(now)
		switch {
		case !mine.kept.After(now), mine.Version < theirs.Version:
		case mine.Version == theirs.Version:
			next[name] = mine // so that Expires does not drift
		case live || len(stored) < store.MaxSwitches:
			next[name], lost[name] = mine, mine
		}
	}
	snapshot := make(store.Snapshot, len(next))
	for name, kept := range next {
		snapshot[name] = kept.Switch
	}
	m.known = next
	m.current.Store(&snapshot)
	return lost
}
