package degrade

import (
	"context"
	"fmt"
	"time"

	"github.com/scupper-go/scupper/store"
)

// manual returns the level set by hand, if there is one.
func (l *Ladder) manual() (store.Switch, bool) {
	var shared store.Snapshot
	if l.config.Store != nil {
		shared = l.config.Store.Snapshot()
	}
	if local := l.local.Load(); local != nil {
		if local.Version >= shared[l.switchName].Version && time.Until(local.Expires) > 0 {
			return *local, local.Value != ""
		}
		l.local.CompareAndSwap(local, nil) // or it would return when the shared one expires
	}
	if len(shared) == 0 {
		return store.Switch{}, false
	}
	return shared.Get(l.switchName)
}

// SetLevel sets the level by hand, until [Ladder.ClearLevel] or for a year. With a
// Store it reaches every replica within a second. If the store fails, the level is
// set in this process alone until it is next set anywhere, and the error says so.
func (l *Ladder) SetLevel(ctx context.Context, level Level) error {
	return l.SetLevelFor(ctx, level, store.MaxTTL)
}

// SetLevelFor is [Ladder.SetLevel] for a time.
func (l *Ladder) SetLevelFor(ctx context.Context, level Level, d time.Duration) error {
	if level > LevelReadOnly {
		return fmt.Errorf("degrade: %v is not a level", level)
	}
	if d <= 0 || d > store.MaxTTL {
		return fmt.Errorf("degrade: the duration is %v, must be above zero and at most 366 days", d)
	}
	return l.put(ctx, level.String(), d)
}

// ClearLevel undoes [Ladder.SetLevel], so that the level is automatic again.
func (l *Ladder) ClearLevel(ctx context.Context) error { return l.put(ctx, "", store.MaxTTL) }

func (l *Ladder) put(ctx context.Context, value string, d time.Duration) (err error) {
	defer l.chosen() // reports the change
	local := &store.Switch{Value: value, Expires: time.Now().Add(d)}
	if l.config.Store != nil {
		local.Version = l.config.Store.Snapshot()[l.switchName].Version
		if _, err = l.config.Store.Put(ctx, l.switchName, value, d); err == nil {
			local = nil
		} else {
			err = fmt.Errorf("degrade: the level is set in this process only: %w", err)
		}
	}
	l.local.Store(local)
	return err
}
