package stack

import (
	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
)

// Guards are the parts of a [Stack], for a program that needs more than a policy can say.
// The next policy replaces any rules, budgets or sizes that are set on them.
type Guards struct {
	Drainer              *shed.Drainer
	Deadlines            *shed.Deadlines
	Shedder              *shed.Shedder
	Limiter, UserLimiter *ratelimit.Limiter
	Logins               *ratelimit.Logins
	Ladder               *degrade.Ladder
	Retrier              *retry.Retrier
	Breaker              *breaker.Breaker

	// Bulkheads holds those of the policy in force, by name.
	Bulkheads map[string]*bulkhead.Bulkhead

	// Key gives a client's address, and Observer reaches the log, the console and the
	// metrics. They are for guards of the program's own.
	Key      keyfunc.Func
	Observer scupper.Observer
}

// Guards returns the stack's parts.
func (s *Stack) Guards() Guards {
	bulkheads := map[string]*bulkhead.Bulkhead{}
	for name, c := range s.current.Load().caps {
		bulkheads[name] = c.Bulkhead
	}
	return Guards{
		Drainer: s.drainer, Deadlines: s.deadlines, Shedder: s.shedder, Limiter: s.limiter, UserLimiter: s.userLimiter,
		Logins: s.logins, Ladder: s.ladder, Retrier: s.retrier, Breaker: s.breaker, Bulkheads: bulkheads, Key: s.key, Observer: s.observer,
	}
}
