package bulkhead

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

// Config configures a [Bulkhead]. The zero value is a cap of 100 with no queue.
type Config struct {
	// Name identifies the bulkhead in events and in the store. It is required with
	// a Store; otherwise empty means "bulkhead".
	Name string

	Options scupper.Options

	// MaxConcurrent caps the work in progress in this process. Zero means 100.
	MaxConcurrent int

	// MaxQueue is how many may wait for a place, and MaxWait for how long. With
	// neither, only work that is kept out by a client or host with far more than its share
	// waits, for 1.5 seconds at most. With one, the other defaults to MaxConcurrent or to one second.
	MaxQueue int
	MaxWait  time.Duration

	// Priority orders the queue, and says who may take Reserved places. Nil means the
	// priority in the request's context.
	Priority func(*http.Request) scupper.Priority

	// Reserved is how many places are kept for priorities above normal. As many again are kept
	// from priorities below normal. At most half of MaxConcurrent is kept from anyone. Zero
	// means none, so urgent work may have to wait for slow work to end.
	Reserved int

	// Key says who a request is for, so that places are shared fairly among keys. Nil means the
	// client that a guard further out has named, or else the peer.
	//
	// With MaxPerKey, Guaranteed or FleetMax it also names the request's compartment. For that, nil
	// means the host on a Transport. On a Handler it means [keyfunc.Peer] with MaxPerKey or
	// Guaranteed, and otherwise one compartment for all.
	Key keyfunc.Func

	// MaxPerKey caps each compartment, and must not be above MaxConcurrent. Zero means
	// no cap but MaxConcurrent.
	MaxPerKey int

	// Guaranteed is the share of each compartment. One may borrow beyond it, but
	// must leave free the unused shares of those active in the last ten seconds and
	// one more for a newcomer, up to half of MaxConcurrent. Zero means no shares.
	Guaranteed int

	// FleetMax caps each compartment across all the processes that share Store.
	// Each needs the other.
	FleetMax int

	// Store holds a lease for each place counted against FleetMax. Nil means that all
	// caps are this process's own.
	Store store.Leases

	// LeaseTTL is how long a crashed process keeps its places. Leases are renewed
	// while the work runs. Zero means 15 seconds.
	LeaseTTL time.Duration

	// Outage says what to do while Store is failing. The default,
	// [store.PolicyLocal], holds each process to Fallback or, if that is zero, to
	// FleetMax divided by Replicas and at least 1. No other policy takes a Fallback.
	Outage   store.Policy
	Fallback int

	// Replicas is the number of processes that share FleetMax. Zero means as many
	// as were last seen through the Store, or 1 if it has never said.
	Replicas int
}

// Size is the settings that [Bulkhead.Resize] can change. They are as in [Config].
type Size struct{ MaxConcurrent, MaxPerKey, Guaranteed, FleetMax int }

func (c *Config) size() Size {
	return Size{cmp.Or(c.MaxConcurrent, 100), c.MaxPerKey, c.Guaranteed, c.FleetMax}
}

func (s Size) check(hasStore bool) error {
	switch {
	case s.MaxConcurrent < 0:
		return fmt.Errorf("MaxConcurrent is %d, must not be negative", s.MaxConcurrent)
	case s.MaxPerKey < 0:
		return fmt.Errorf("MaxPerKey is %d, must not be negative", s.MaxPerKey)
	case s.Guaranteed < 0 || s.Guaranteed > min(s.MaxConcurrent, cmp.Or(s.MaxPerKey, s.MaxConcurrent)):
		return fmt.Errorf("Guaranteed is %d, must be from 0 to MaxConcurrent and MaxPerKey", s.Guaranteed)
	case s.FleetMax < 0 || s.FleetMax > 0 != hasStore:
		return fmt.Errorf("FleetMax is %d, must be above zero with a Store and zero without", s.FleetMax)
	}
	return nil
}

func (s Size) compartmented() bool { return s.MaxPerKey > 0 || s.Guaranteed > 0 || s.FleetMax > 0 }

func (c *Config) check() error {
	if err := cmp.Or(
		guard.NotNegative("MaxQueue", c.MaxQueue),
		guard.NotNegative("MaxWait", c.MaxWait),
		guard.InRange("Reserved", c.Reserved, 0, c.size().MaxConcurrent/2),
		guard.NotNegative("Fallback", c.Fallback),
		guard.NotNegative("Replicas", c.Replicas),
		c.size().check(c.Store != nil),
	); err != nil {
		return err
	}
	switch {
	case c.LeaseTTL != 0 && (c.LeaseTTL < 30*time.Millisecond || c.LeaseTTL > store.MaxTTL):
		return fmt.Errorf("LeaseTTL is %v, must be from 30ms to 366 days", c.LeaseTTL)
	case c.Outage > store.PolicyAllow:
		return fmt.Errorf("Outage is %d, which is not one of the store.Policy constants", c.Outage)
	case c.Fallback > 0 && c.Outage != store.PolicyLocal:
		return fmt.Errorf("Fallback has no effect with Config.Outage %q", c.Outage)
	case c.MaxPerKey > c.size().MaxConcurrent:
		return fmt.Errorf("MaxPerKey is %d, must not be above MaxConcurrent, which is %d", c.MaxPerKey, c.size().MaxConcurrent)
	}
	return nil
}
