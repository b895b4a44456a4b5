package stack

import (
	"maps"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/stack/policy"
)

// compartment is a bulkhead that outlives the policy that asked for it, so that the work
// in it still counts if a later policy asks for it again.
type compartment struct {
	*bulkhead.Bulkhead
	shadow bool // as the last policy set it; an operator may have changed it since
}

// capacity is what one policy wants of a compartment.
type capacity struct {
	*compartment
	size   bulkhead.Size
	shadow bool
}

// allHosts is the cap on all the unlisted hosts together, which is meant never to be reached.
const allHosts = 1 << 30

// findBulkheads gives each route and host of u its bulkhead, making those that are new.
func (s *Stack) findBulkheads(u *setup) (err error) {
	u.caps, u.hostCaps = map[string]capacity{}, map[string]*bulkhead.Bulkhead{}
	for _, e := range u.all {
		if e.Concurrency == 0 {
			continue
		}
		name, options := "concurrency", s.options
		switch {
		case e.OwnConcurrency:
			name += " " + e.pattern
		case e.Shadow && !u.service.Shadow:
			name += " in shadow"
		case !e.Shadow && u.service.Shadow:
			name += " enforced"
		}
		options.Shadow = options.Shadow || e.Shadow
		if e.bulkhead, err = s.findBulkhead(u, name, options, bulkhead.Size{MaxConcurrent: e.Concurrency}); err != nil {
			return err
		}
	}
	for name, host := range u.resolved.Hosts {
		if host.Concurrency == 0 {
			continue
		}
		size := bulkhead.Size{MaxConcurrent: host.Concurrency}
		if name == policy.DefaultHost {
			size = bulkhead.Size{MaxConcurrent: max(allHosts, host.Concurrency), MaxPerKey: host.Concurrency}
		}
		if u.hostCaps[name], err = s.findBulkhead(u, "host "+name, s.outgoing(), size); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) findBulkhead(u *setup, kind string, options scupper.Options, size bulkhead.Size) (*bulkhead.Bulkhead, error) {
	name := s.name(kind)
	c := s.bulkheads[name]
	if wanted, shared := u.caps[name]; shared {
		c = wanted.compartment
	}
	if c == nil {
		made, err := bulkhead.New(bulkhead.Config{Name: name, Options: options, MaxConcurrent: size.MaxConcurrent, MaxPerKey: size.MaxPerKey})
		if err != nil {
			return nil, err
		}
		c = &compartment{made, options.Shadow}
	}
	u.caps[name] = capacity{c, size, options.Shadow}
	return c.Bulkhead, nil
}

// resizeBulkheads gives the bulkheads of u their sizes. It forgets those that are idle and
// that neither u nor the setup in force uses.
func (s *Stack) resizeBulkheads(u *setup) error {
	inForce := s.current.Load().caps
	maps.DeleteFunc(s.bulkheads, func(name string, c *compartment) bool {
		return inForce[name].compartment == nil && c.Stats().InFlight == 0
	})
	for name, wanted := range u.caps {
		c := wanted.compartment
		s.bulkheads[name] = c
		if c.shadow != wanted.shadow {
			c.shadow = wanted.shadow
			c.SetShadow(c.shadow)
		}
		if err := c.Resize(wanted.size); err != nil {
			return err
		}
	}
	return nil
}
