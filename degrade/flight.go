package degrade

import "time"

const (
	// maxFollow is how long a request waits for another's call before making its own.
	maxFollow = 5 * time.Second

	// maxFollowBody is how long it waits once that has been answered. The body comes only as fast
	// as the other's client reads it.
	maxFollowBody = 250 * time.Millisecond
)

// flightKey is the entry that a call is expected to fill.
type flightKey struct {
	address       address
	user, variant string
}

// flight is a call that others are waiting for. They share only what it stores, so the
// rules for keeping a response are the rules for sharing one.
type flight struct {
	key            flightKey
	answered, done chan struct{}
}

// follow waits for the call that is filling the request's entry, and reports whether
// there was one. If not, this request now leads.
func (v *visit) follow() bool {
	key := flightKey{address: v.address(), user: v.userKey}
	if selectors := v.ladder.storage.selectorsOf(key.address); len(selectors) > 0 {
		key.variant = v.variant(selectors[0].names)
	}
	v.mu.Lock()
	f := v.flights[key]
	if f == nil {
		if v.flights == nil {
			v.flights = map[flightKey]*flight{}
		}
		v.flight = &flight{key, make(chan struct{}), make(chan struct{})}
		v.flights[key] = v.flight
	}
	v.mu.Unlock()
	if f == nil {
		return false
	}
	answered, patience := f.answered, time.NewTimer(maxFollow)
	defer patience.Stop()
	for {
		select {
		case <-answered:
			answered = nil
			patience.Reset(maxFollowBody)
			continue
		case <-patience.C:
			v.forgetFlight(f) // it may never end
		case <-f.done:
		case <-v.request.Context().Done():
		}
		return true
	}
}

// land lets those who wait for this request go on.
func (v *visit) land() {
	if f := v.flight; f != nil {
		v.flight = nil
		v.forgetFlight(f)
		close(f.done)
	}
}

func (c *Cache) forgetFlight(f *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flights[f.key] == f {
		delete(c.flights, f.key)
	}
}
