package overload

import (
	"slices"
	"time"
)

// recall cancels the worst of the requests that got in before the window, and are far beyond it.
// It spares those that would not be refused if they came now.
func (c *Core) recall(l *lane, now time.Duration) {
	surplus := l.held - int(l.window.places()*1.25) - 1
	if surplus <= 0 {
		return
	}
	var early []*Ticket
	for _, t := range c.running {
		switch {
		case t.lane != l || t.role != windowed:
		case t.recalled:
			surplus--
		case t.started <= l.window.began && !l.costs.dwarf(max(t.cost, t.kind.cost())):
			c.reassess(t, now)
			if !l.spares(now, t.rank) {
				early = append(early, t)
			}
		}
	}
	slices.SortFunc(early, l.compare)
	for _, t := range slices.Backward(early) {
		if surplus > 0 && t.Owner.Recall() {
			t.recalled = true
			t.kind.refused++
			surplus--
		}
	}
}
