package ratelimit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/internal/memo"
	"github.com/scupper-go/scupper/internal/record"
	"github.com/scupper-go/scupper/keyfunc"
)

// Logins limits failed logins by account and by address, without letting strangers lock an
// account's owner out.
//
// An address from which an account has logged in is a known place of that account for 90 days.
// Attempts from there have a bucket of their own, and need no token from the account's or the
// address's. An attempt pays before it runs and is refunded unless it fails, so parallel attempts
// cannot outrun a limit.
//
// Logins is safe for concurrent use, owns no goroutine while idle and needs no closing.
type Logins struct {
	limiter *Limiter
	places  *places

	changing sync.Mutex
	rule     atomic.Pointer[loginRule] // nil while the guard is off
}

// loginRule is a LoginRule at work.
type loginRule struct {
	LoginRule
	accountOf keyfunc.Func

	set                     *ruleSet
	address, account, place *rule
}

// NewLogins returns the guard, or an error that names the bad field.
func NewLogins(config LoginsConfig) (*Logins, error) {
	g, err := newLogins(config)
	if err != nil {
		return nil, fmt.Errorf("ratelimit: Logins%w", err)
	}
	return g, nil
}

func newLogins(config LoginsConfig) (*Logins, error) {
	limiter, err := newLimiter("logins", Config{
		Name: config.Name, Options: config.Options, Route: config.Route, Headers: HeadersNone,
		Store: config.Store, Outage: config.Outage, Replicas: config.Replicas,
	})
	if err != nil {
		return nil, err
	}
	g := &Logins{limiter: limiter}
	if g.places, err = newPlaceMemory(limiter.base.Name, config.Store); err != nil {
		return nil, err
	}
	if err := g.setRule(config.Rule); err != nil {
		return nil, fmt.Errorf("Config.Rule.%w", err)
	}
	return g, nil
}

// SetRule replaces the rule. Failures and known places are kept. After an error nothing has changed.
func (g *Logins) SetRule(rule LoginRule) error {
	if err := g.setRule(rule); err != nil {
		return fmt.Errorf("ratelimit: LoginRule.%w", err)
	}
	return nil
}

func (g *Logins) setRule(config LoginRule) error {
	config = config.withDefaults()
	if err := config.check(); err != nil {
		return err
	}
	g.changing.Lock()
	defer g.changing.Unlock()
	set, err := g.limiter.setRules(config.rules())
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // without the index of a rule that the caller never wrote
	}
	g.rule.Store(&loginRule{
		LoginRule: config, accountOf: config.accountKey(), set: set,
		address: set.byName[addressRule], account: set.byName[accountRule], place: set.byName[placeRule],
	})
	return nil
}

// RemoveRule lets every request through until the next SetRule. Failures and known places are kept.
func (g *Logins) RemoveRule() {
	g.changing.Lock()
	defer g.changing.Unlock()
	g.rule.Store(nil)
	_ = g.limiter.SetRules(nil) // there is no rule to be wrong
}

// Limiter returns the limiter that counts the failures, under the rules "account", "address" and
// "known-place". Register it with the console and the metrics, and use it for Stats, SetShadow,
// CheckRoutes, Block, Reset and Flush. Its Handler and SetRules are not for use.
func (g *Logins) Limiter() *Limiter { return g.limiter }

// Handler guards the logins that reach next. It answers a refused one with 429.
func (g *Logins) Handler(next http.Handler) http.Handler {
	h := g.limiter.newHandler(next)
	return h.stage.Handler(func(w http.ResponseWriter, r *http.Request) {
		rule, known := g.rule.Load(), h.stage.Open(record.Of(w).Memo())
		if rule == nil || !g.isLogin(rule, known, r) || h.base.Exempts(known, r) {
			next.ServeHTTP(w, r)
			return
		}
		d := newDecision()
		d.known = known
		address := known.Get(cmp.Or(rule.address.key, guard.Peer), r)
		account := g.addAttempt(d, rule, address, r)
		w, rec := scupper.Track(w)
		guard.Facts(rec).Expect(w, r)
		h.respond(d, w, r)
		if isKnownKey(account) && isKnownKey(address) && rule.loggedIn(rec, r) {
			if err := g.places.remember(account, address); err != nil {
				h.outage.Failed(err)
			}
		}
	})
}

func (g *Logins) isLogin(rule *loginRule, known memo.View, r *http.Request) bool {
	selected, _ := g.limiter.rulesFor(rule.set, known, r)
	return len(selected.rules) > 0
}

// addAttempt applies to d the rules of a login. It returns the account, or "" if the address was
// enough to refuse the request.
func (g *Logins) addAttempt(d *decision, rule *loginRule, address string, r *http.Request) (account string) {
	if g.refuseAddress(d, rule.address, address) {
		return ""
	}
	account, cost := rule.accountOf(r), 1
	if isKnownKey(account) && isKnownKey(address) && g.places.knows(account, address) {
		d.add(rule.place, rule.place.own.Load(), placeKey(account, address), 1)
		cost = 0 // blocks apply all the same
	}
	d.add(rule.address, rule.address.own.Load(), address, cost)
	d.add(rule.account, rule.account.own.Load(), account, cost)
	return account
}

// refuseAddress refuses an address that may try no account, so that its body need not be read.
func (g *Logins) refuseAddress(d *decision, rule *rule, address string) bool {
	it := item{rule: rule, plan: rule.own.Load(), key: address}
	if rule.Shadow || g.limiter.base.Shadow() {
		return false
	}
	d.add(rule, it.plan, address, 0)
	if d.enforced.reason != 0 {
		return true
	}
	bucket, err := g.limiter.adjust(context.Background(), it, 0)
	if err != nil || bucket.Remaining > 0 || g.places.mayKnowAnyAt(address) {
		return false
	}
	d.enforced.refuse(it, scupper.ReasonRateLimited, bucket.Wait)
	return true
}

// loggedIn reports whether a response proves that the client had the account's credentials. A
// request for the login form does not, nor does a handler that gave up without answering.
func (rule *loginRule) loggedIn(rec *scupper.Record, r *http.Request) bool {
	switch r.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return false
	}
	gaveUp := rec.Status() == 0 && r.Context().Err() != nil
	return !gaveUp && rec.Rejection() == nil && rule.succeeds(cmp.Or(rec.Status(), http.StatusOK))
}
