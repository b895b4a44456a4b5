package bulkhead

import "time"

const (
	// maxIdle is how many compartments are kept with nothing in them. The others
	// are bounded by MaxConcurrent and MaxQueue.
	maxIdle = 4096

	// shareLife is how long, at least, an idle compartment's share is kept for it.
	shareLife = 10 * time.Second
)

// places counts the work in progress, in all and by compartment.
type places struct {
	Size
	inFlight int

	byKey     map[string]*compartment
	unused    int // the sum of the shares that compartments are not using
	nextSweep time.Time
}

type compartment struct {
	key               string
	inFlight, waiting int
	used              bool // since the last sweep

	leased    int       // the part of inFlight that is past the fleet's cap
	fullUntil time.Time // the fleet was last seen full shortly before this
}

func (c *compartment) idle() bool { return c.inFlight == 0 && c.waiting == 0 }

func (p *places) unusedBy(c *compartment) int { return max(0, p.Guaranteed-c.inFlight) }

// compartment returns the one for key. The caller must use it or call tidy.
func (p *places) compartment(key string) *compartment {
	c := p.byKey[key]
	if c == nil {
		p.sweep()
		c = &compartment{key: key}
		p.byKey[key] = c
		p.unused += p.Guaranteed
	}
	c.used = true
	return c
}

// allows reports whether c, which is nil without compartments, may start one more,
// were there so many extra places.
func (p *places) allows(c *compartment, extra int) bool {
	free := p.MaxConcurrent + extra - p.inFlight
	switch {
	case free <= 0:
		return false
	case c == nil:
		return true
	case p.MaxPerKey > 0 && c.inFlight >= p.MaxPerKey+extra, p.FleetMax > 0 && c.inFlight >= p.FleetMax+extra:
		return false
	case p.Guaranteed == 0 || c.inFlight < p.Guaranteed:
		return true
	case free <= p.reserved():
		p.sweep()
	}
	return free > p.reserved()
}

// reserved is what may not be borrowed, since work that has started cannot be recalled.
func (p *places) reserved() int { return min(p.unused+p.Guaranteed, p.MaxConcurrent/2) }

// add starts or, if n is negative, ends work.
func (p *places) add(c *compartment, n int) {
	p.inFlight += n
	if c != nil {
		p.unused -= p.unusedBy(c)
		c.inFlight += n
		p.unused += p.unusedBy(c)
		p.tidy(c)
	}
}

func (p *places) tidy(c *compartment) {
	if c != nil && c.idle() && len(p.byKey) > maxIdle {
		p.drop(c)
	}
}

func (p *places) drop(c *compartment) {
	delete(p.byKey, c.key)
	p.unused -= p.Guaranteed
}

// sweep drops the compartments that have been idle for a whole period.
func (p *places) sweep() {
	now := time.Now()
	if now.Before(p.nextSweep) {
		return
	}
	p.nextSweep = now.Add(shareLife)
	for _, c := range p.byKey {
		if c.idle() && !c.used {
			p.drop(c)
		}
		c.used = false
	}
}

func (p *places) resize(size Size) {
	p.Size, p.unused = size, 0
	for _, c := range p.byKey {
		p.unused += p.unusedBy(c)
	}
}
