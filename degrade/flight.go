package degrade

import "time"

// maxFollow is how long a request waits for another's call before making its own.
const maxFollow = 5 * time.Second

// flightKey is the entry that a call is expected to fill.
type flightKey struct {
	address       address
	user, variant string
}

// flight is a call that others are waiting for. They share only what it leaves on the
// shelf, so the rules for keeping a response are the rules for sharing one.
type flight struct {
	key  flightKey
	done chan struct{}
}

// follow waits for the call that is filling the request's entry, and reports whether
// there was one. If not, this request now leads.
func (v *visit) follow() bool {
	entry, _ := v.ladder.shelf.key(v.address(), v.request.Header)
	key := flightKey{v.address(), v.userKey, entry.variant}
	v.mu.Lock()
	done, flying := v.flights[key]
	if !flying {
		if v.flights == nil {
			v.flights = map[flightKey]chan struct{}{}
		}
		v.flight = &flight{key, make(chan struct{})}
		v.flights[key] = v.flight.done
	}
	v.mu.Unlock()
	if flying {
		select {
		case <-done:
		case <-v.request.Context().Done():
		case <-time.After(maxFollow):
			v.forgetFlight(key, done) // it may never end
		}
	}
	return flying
}

// land lets those who wait for this request go on.
func (v *visit) land() {
	if f := v.flight; f != nil {
		v.flight = nil
		v.forgetFlight(f.key, f.done)
		close(f.done)
	}
}

func (c *Cache) forgetFlight(key flightKey, done chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flights[key] == done {
		delete(c.flights, key)
	}
}
