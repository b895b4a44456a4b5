package redisstore

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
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

// switchesPerWrite keeps a script that restores switches short.
const switchesPerWrite = 128

func (s *Store) switchesKey() string { return s.prefix + "{switches}" }

// Put implements [store.Switches]. Other replicas see the switch within a second.
// It returns [store.ErrFull] if [store.MaxSwitches] others are set.
func (s *Store) Put(ctx context.Context, name, value string, ttl time.Duration) (store.Switch, error) {
	if err := store.CheckSwitch(name, value, ttl); err != nil {
		return store.Switch{}, err
	}
	ms := redispipe.Milliseconds(ttl)
	reply, err := s.run(ctx, switchesScript, s.switchesKey(), "write", store.MaxSwitches, blockSwitchPrefix, name, value, ms, ms, 0)
	if err != nil {
		return store.Switch{}, err
	}
	_, written := readSwitches(reply)
	if len(written) == 0 {
		return store.Switch{}, fmt.Errorf("%w: %d switches are set", store.ErrFull, store.MaxSwitches)
	}
	s.mirror.put(name, written[name])
	return written[name].Switch, nil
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
	keys := []string{s.switchesKey()}
	if s.mirror.wrote.Swap(false) {
		s.mirror.stamp = "" // a failover may have undone the write and brought the stamp back
	}
	reply, err := s.pipe.Run(ctx, switchesScript, keys, "read", s.mirror.stamp)
	if err != nil {
		return
	}
	stamp, stored := readSwitches(reply)
	if stamp != "" && stamp == s.mirror.stamp {
		return
	}
	s.mirror.stamp = stamp
	s.blocks.adopt(stored)
	var restore []any
	for name, lost := range s.mirror.merge(stored) {
		restore = append(restore, name, lost.Value, time.Until(lost.Expires).Milliseconds(), time.Until(lost.kept).Milliseconds(), lost.Version)
	}
	for some := range slices.Chunk(restore, 5*switchesPerWrite) {
		s.mirror.stamp = "" // so that the next poll compares them again
		_, _ = s.pipe.Run(ctx, switchesScript, keys, append([]any{"write", store.MaxSwitches, blockSwitchPrefix}, some...)...)
	}
}

// keptSwitch is a switch, and when nothing that it replaced can be left anywhere.
type keptSwitch struct {
	store.Switch
	kept time.Time
}

func readSwitches(reply *redis.Cmd) (stamp string, switches map[string]keptSwitch) {
	rows, _ := reply.Slice()
	switches, now := make(map[string]keptSwitch, len(rows)), time.Now()
	for _, row := range rows {
		if text, ok := row.(string); ok {
			stamp = text
		} else if fields, _ := row.([]any); len(fields) == 5 {
			name, _ := fields[0].(string)
			value, _ := fields[1].(string)
			switches[name] = keptSwitch{store.Switch{Value: value, Version: uint64(integer(fields[4])), Expires: after(now, fields[2])}, after(now, fields[3])}
		}
	}
	return stamp, switches
}

func integer(field any) int64 {
	n, _ := field.(int64)
	return n
}

// after returns the time that is a reply's milliseconds from now.
func after(now time.Time, field any) time.Time {
	return now.Add(time.Duration(integer(field)) * time.Millisecond)
}

// mirror is this process's copy of the switches.
type mirror struct {
	mu      sync.Mutex
	known   map[string]keptSwitch
	current atomic.Pointer[store.Snapshot]

	wrote atomic.Bool // since the last read
	stamp string      // of the last read; it belongs to the background goroutine
}

// put takes a switch that this process has written, unless it knows a newer version.
func (m *mirror) put(name string, written keptSwitch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.known == nil {
		m.known = map[string]keptSwitch{}
	}
	if m.known[name].Version < written.Version {
		m.known[name] = written
		m.wrote.Store(true)
		m.publish()
	}
}

func (m *mirror) publish() {
	snapshot := make(store.Snapshot, len(m.known))
	for name, kept := range m.known {
		snapshot[name] = kept.Switch
	}
	m.current.Store(&snapshot)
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
	m.known = next
	m.publish()
	return lost
}
