package admin

import (
	"context"
	"errors"
	"time"

	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/ratelimit"
)

// apply carries out a setting in this process. Another replica may have made it, with
// other guards or another version, so one that does not fit is logged and left.
func (c *Console) apply(m *member, s setting) (undo func()) {
	limiter, _ := m.guard.(*ratelimit.Limiter)
	circuits, _ := m.guard.(*breaker.Breaker)
	var err error
	switch undo = func() {}; {
	case s.Action == actionShadow && m.guard != nil:
		was := m.read().Shadow
		m.guard.SetShadow(s.Value == "on")
		undo = func() { m.guard.SetShadow(was) }
	case s.Action == actionLimit && limiter != nil:
		var limit ratelimit.Limit
		if limit, err = ratelimit.ParseLimit(s.Value); err == nil {
			err = limiter.SetLimit(s.Subject, limit)
		}
		undo = func() { limiter.RestoreLimit(s.Subject) }
	case s.Action == actionBlock && limiter != nil:
		err = limiter.BlockHash(s.Subject, time.Until(s.Expires))
		undo = func() { _ = limiter.BlockHash(s.Subject, 0) } // likewise
	case s.Action == actionReset && limiter != nil:
		if key := c.refused.keyOf(s.Subject); key != "" {
			err = limiter.Reset(context.Background(), ratelimit.Claim{Key: key})
		}
	case s.Action == actionBreaker && circuits != nil && s.Value == once:
		circuits.Reset(s.Subject)
	case s.Action == actionBreaker && circuits != nil:
		if s.Value == "open" {
			circuits.ForceOpen(s.Subject)
		} else {
			circuits.ForceClosed(s.Subject)
		}
		undo = func() { circuits.Reset(s.Subject) }
	default:
		err = errors.New("the guard is of another kind")
	}
	if err != nil {
		c.logger.Warn("scupper: a setting failed", "action", s.Action, "guard", s.Guard, "error", err)
	}
	return undo
}
