package shed

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/scupper-go/scupper/internal/route"
)

// Budget is the time that the requests of a route may take.
type Budget struct {
	// Timeout is at least 1ms, or [NoDeadline]. The default budget's may be zero, which means none.
	Timeout time.Duration

	// Shadow puts these requests alone in shadow mode.
	Shadow bool
}

// budgets is the budget of every route. It does not change once it is in use.
type budgets struct {
	byRoute *route.Table[Budget]
	audit   route.Audit
}

// SetBudgets replaces DeadlinesConfig.Default and Routes. Requests under way keep their deadlines.
// After an error nothing has changed.
func (d *Deadlines) SetBudgets(fallback Budget, routes map[string]Budget) error {
	next, err := d.newBudgets("SetBudgets: ", fallback, routes)
	if err != nil {
		return err
	}
	next.audit.Follow(&d.budgets.Load().audit)
	d.budgets.Store(next)
	return nil
}

// newBudgets puts origin before the name of a bad field.
func (d *Deadlines) newBudgets(origin string, fallback Budget, routes map[string]Budget) (*budgets, error) {
	if fallback.Timeout == 0 {
		fallback.Timeout = NoDeadline
	}
	if err := checkBudget(fallback.Timeout); err != nil {
		return nil, fmt.Errorf("shed: %sDefault %w", origin, err)
	}
	if len(routes) > 0 && d.route == nil {
		return nil, fmt.Errorf("shed: %sRoutes needs Route, such as keyfunc.Route(mux)", origin)
	}
	b, index := new(budgets), route.Index[Budget]{}
	b.audit.Guard, b.audit.Router = d.base.Name, d.config.Route
	for _, pattern := range slices.Sorted(maps.Keys(routes)) {
		if err := errors.Join(checkBudget(routes[pattern].Timeout), index.Add(pattern, routes[pattern])); err != nil {
			return nil, fmt.Errorf("shed: %sRoutes[%q] %w", origin, pattern, err)
		}
		b.audit.Add("shed: "+origin+"Routes", pattern)
	}
	b.byRoute = route.NewTable(index, func(method string, matches []route.Entry[Budget]) Budget {
		return closestBudget(method, matches, fallback)
	})
	return b, nil
}

// closestBudget prefers the method's own budget, then GET's for HEAD, then one for any method.
func closestBudget(method string, matches []route.Entry[Budget], fallback Budget) Budget {
	budget, named := fallback, false
	for _, entry := range matches {
		if entry.Method != "" && entry.Method == method {
			return entry.Value
		}
		if !named {
			budget, named = entry.Value, entry.Method != ""
		}
	}
	return budget
}

func checkBudget(budget time.Duration) error {
	if budget < time.Millisecond && budget != NoDeadline {
		return fmt.Errorf("is %v, must be at least 1ms, or NoDeadline", budget)
	}
	return nil
}
