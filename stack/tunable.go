package stack

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/store"
)

// tunable is the guards whose rules a policy replaces.
type tunable struct {
	deadlines            *shed.Deadlines
	limiter, userLimiter *ratelimit.Limiter
	logins               *ratelimit.Logins
}

// newTunable returns guards that limit nothing yet.
func (s *Stack) newTunable(options scupper.Options, buckets store.Buckets) (t tunable, err error) {
	var errs [4]error
	none := []ratelimit.Rule{{Name: defaultRule, Limit: ratelimit.Unlimited}}
	t.deadlines, errs[0] = shed.NewDeadlines(shed.DeadlinesConfig{Name: s.name("deadline"), Options: options, Route: s.route})
	t.limiter, errs[1] = ratelimit.New(ratelimit.Config{Name: s.name("limit"), Options: options, Store: buckets, Route: s.route, Rules: none})
	t.userLimiter, errs[2] = ratelimit.New(ratelimit.Config{Name: s.name("user_limit"), Options: options, Store: buckets, Route: userRoute, Rules: none})
	t.logins, errs[3] = ratelimit.NewLogins(ratelimit.LoginsConfig{
		Name: s.name("login"), Options: options, Store: buckets, Route: s.route, Rule: ratelimit.LoginRule{Account: "account"},
	})
	return t, cmp.Or(errs[:]...)
}

// flushTime is the longest that Close waits for the store.
const flushTime = 5 * time.Second

// flush sends the store what the limiters owe it.
func (t tunable) flush() error {
	if t.limiter == nil || t.userLimiter == nil || t.logins == nil { // New has failed
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	return errors.Join(t.limiter.Flush(ctx), t.userLimiter.Flush(ctx), t.logins.Limiter().Flush(ctx))
}

// set gives the guards the rules of u.
func (t tunable) set(u *setup, address keyfunc.Func) error {
	return cmp.Or(
		t.deadlines.SetBudgets(u.budgets()),
		t.limiter.SetRules(u.addressRules(address)),
		t.userLimiter.SetRules(u.userRules()),
		t.setLogin(u, address))
}

func (t tunable) setLogin(u *setup, address keyfunc.Func) error {
	login := u.policy.Login
	if login == nil {
		t.logins.RemoveRule()
		return nil
	}
	return t.logins.SetRule(ratelimit.LoginRule{
		Routes: []string{login.Route}, Account: login.Account, Address: address, Failures: login.Failures, Successes: login.Successes,
		PerAccount: login.PerAccount, PerAddress: login.PerAddress, Shadow: u.loginSettings().Shadow,
	})
}
