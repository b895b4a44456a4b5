package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/scupper-go/scupper/store"
)

// setting is a change that lasts for a time. It is stored as a switch named
// "admin:ACTION:GUARD:SUBJECT", which each replica applies, and undoes when it ends.
type setting struct {
	Action  string    `json:"action"`
	Guard   string    `json:"guard"`
	Subject string    `json:"subject,omitzero"` // a rule, a circuit's key or a client's hash
	Value   string    `json:"value"`
	Expires time.Time `json:"expires"`
}

const switchPrefix = "admin:"

func (s setting) name() string { return switchPrefix + s.Action + ":" + s.Guard + ":" + s.Subject }

// once is the value of a setting that is an order and not a state. It lasts for onceTime,
// which is long enough for every replica to see it.
const (
	once     = "reset"
	onceTime = 5 * time.Second
)

type settings struct {
	store  store.Switches
	shared bool

	mu      sync.Mutex
	local   map[string]store.Switch // set while the store failed, each at the version that it hides
	applied map[string]*applied
	busy    bool // a plan is being carried out
}

type applied struct {
	setting
	member  *member
	version uint64
	undo    func() // puts back what was there before any setting; only a plan's steps use it
}

// put makes a setting, or with no value ends it. If the store fails, it holds in this
// process until it is next made anywhere.
func (c *Console) put(ctx context.Context, change setting, d time.Duration) error {
	s, name := &c.settings, change.name()
	if change.Value == once {
		d = onceTime
	}
	if err := store.CheckSwitch(name, change.Value, d); err != nil {
		return invalid("%v", err)
	}
	_, err := s.store.Put(ctx, name, change.Value, d)
	defer c.reconcile()
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.local, name); err == nil {
		return nil
	}
	if len(s.local) >= store.MaxSwitches {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	hidden := s.store.Snapshot()[name]
	local := store.Switch{Value: change.Value, Version: hidden.Version, Expires: time.Now().Add(d)}
	if (change.Value == "" || change.Value == once) && hidden.Expires.After(local.Expires) {
		local.Expires = hidden.Expires // or what it ended would come back
	}
	s.local[name] = local
	return fmt.Errorf("changed in this process only: %w", err)
}

// reconcile makes the guards agree with the switches. It holds no lock while it changes
// them, since their observers may call the console. A call made meanwhile returns at
// once, and the one at work picks up its changes.
func (c *Console) reconcile() {
	for steps := c.plan(); len(steps) > 0; steps = c.plan() {
		c.settings.carryOut(steps)
	}
}

// plan records what is wanted as applied, and returns the steps that make it so. There
// are none until the last plan has been carried out.
func (c *Console) plan() (steps []func()) {
	s := &c.settings
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy {
		return nil
	}
	wanted := s.wanted(c.blocks.store == nil)
	for name, a := range s.applied {
		if _, still := wanted[name]; !still || c.member(a.Guard) != a.member {
			delete(s.applied, name)
			steps = append(steps, func() {
				a.undo()
				c.logSetting("scupper: a setting ended", a.setting)
			})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		w, parts := wanted[name], strings.SplitN(name, ":", 4)
		if len(parts) != 4 {
			continue
		}
		m := c.member(parts[2])
		if m == nil {
			continue
		}
		a, known := s.applied[name]
		if !known {
			a = &applied{member: m, undo: func() {}}
			s.applied[name] = a
		}
		// One made while the store fails has no version of its own.
		fresh := !known || a.Value != w.Value || a.version != w.Version || !a.Expires.Equal(w.Expires)
		a.setting, a.version = setting{parts[1], parts[2], parts[3], w.Value, w.Expires}, w.Version
		// One for all of a breaker's circuits comes first, and overwrites those after it.
		if fresh || len(steps) > 0 && w.Value != once && a.Action != actionBlock {
			steps = append(steps, func() {
				if undo := c.apply(a.member, a.setting); !known || w.Value == once || a.Action == actionBreaker {
					a.undo = undo
				}
				if fresh {
					c.logSetting("scupper: a setting took effect", a.setting)
				}
			})
		}
	}
	s.busy = len(steps) > 0
	return steps
}

func (s *settings) carryOut(steps []func()) {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.busy = false
	}()
	for _, step := range steps {
		step()
	}
}

// wanted returns the settings that should be in force. A store that has blocks reports
// them itself, so then those among its switches are left out.
func (s *settings) wanted(withBlocks bool) map[string]store.Switch {
	shared := s.store.Snapshot()
	wanted := map[string]store.Switch{}
	for name, found := range shared.All() {
		if withBlocks || !strings.HasPrefix(name, switchPrefix+actionBlock+":") {
			wanted[name] = found
		}
	}
	maps.DeleteFunc(s.local, func(name string, local store.Switch) bool {
		return shared[name].Version > local.Version || time.Until(local.Expires) <= 0
	})
	maps.Copy(wanted, s.local)
	maps.DeleteFunc(wanted, func(name string, w store.Switch) bool { return w.Value == "" || !strings.HasPrefix(name, switchPrefix) })
	return wanted
}

func (c *Console) logSetting(message string, s setting) {
	if s.Value != once {
		c.logger.Info(message, "action", s.Action, "guard", s.Guard, "subject", s.Subject, "value", s.Value)
	}
}

// inForce returns the settings that have been applied here, by name.
func (s *settings) inForce() []setting {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []setting{}
	for _, name := range slices.Sorted(maps.Keys(s.applied)) {
		if a := s.applied[name]; a.Value != once {
			list = append(list, a.setting)
		}
	}
	return list
}
