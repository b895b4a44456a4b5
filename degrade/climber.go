package degrade

import "time"

const (
	// stepGap lets the signals see what one step has done before the next.
	stepGap = readingsKept * time.Second

	// calmHold is how long all must be well before a step down.
	calmHold = time.Minute

	// A level hides the trouble that it relieves, so only stepping down can show
	// whether that is over. If it comes back within relapseWindow, the next try waits
	// for relapseHold, or for demand to fall to eased times what it was.
	relapseWindow = 5 * time.Minute
	relapseHold   = 30 * time.Minute
	eased         = 0.7

	// demandMemory smooths the rate of requests.
	demandMemory = 10 * time.Second
)

// climber chooses the automatic level. It is pure: it takes the time as an argument.
type climber struct {
	level, max Level
	changed    time.Duration
	descended  bool          // the last change was down
	lastBad    time.Duration // of any signal
	badSince   time.Duration

	demand     float64 // requests a second
	relapsed   bool    // the last climb was a relapse
	relapsedAt float64 // the demand then
}

// step takes a reading: the requests since the last, and whether a signal is bad and
// has lasted.
func (c *climber) step(now, elapsed time.Duration, requests int64, bad, lasted bool) {
	c.demand += (float64(requests)/elapsed.Seconds() - c.demand) * min(1, float64(elapsed)/float64(demandMemory))
	if bad {
		if c.lastBad != now-elapsed {
			c.badSince = now
		}
		c.lastBad = now
	}
	hold := calmHold
	if c.relapsed && c.demand >= eased*c.relapsedAt {
		hold = relapseHold
	}
	switch {
	case lasted && c.level < c.max && (c.descended || now-c.changed >= stepGap):
		c.relapsed, c.relapsedAt = c.descended && c.badSince-c.changed < relapseWindow, c.demand
		c.level, c.changed, c.descended = c.level+1, now, false
	case c.level > LevelNormal && now-max(c.lastBad, c.changed) >= hold:
		c.level, c.changed, c.descended, c.relapsed = c.level-1, now, true, false
	}
}
