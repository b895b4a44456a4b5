package ratelimit

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

// Config configures a [Limiter]. Only Rules is required.
type Config struct {
	// Name identifies the limiter in events and in the store. It is required with
	// a Store; otherwise empty means "ratelimit".
	Name string

	Options scupper.Options

	// Rules are the limits. At most 64 may apply to one request. [Limiter.SetRules] replaces them.
	Rules []Rule

	// Route gives a request's route pattern, usually [keyfunc.Route]. It is
	// required if any rule has Routes, and also names the route in events.
	Route keyfunc.Func

	// Priority ranks a request for rules with a Reserve. Nil means the priority
	// in the request's context.
	Priority func(*http.Request) scupper.Priority

	// Headers chooses the response headers. The default is [HeadersIETF].
	Headers Headers

	// Store keeps the buckets. Nil means a private [store.Memory].
	Store store.Buckets

	// Outage says what to do while Store is failing. The default,
	// [store.PolicyLocal], holds each process to the limit divided by Replicas, or
	// to the rule's Fallback.
	Outage store.Policy

	// Replicas is the number of processes that share the limits. Zero means as
	// many as were last seen through the Store, or 1 if it has never said.
	Replicas int

	// MaxWait is the longest that a Transport holds a call, if its deadline is not
	// sooner. Zero means 30 seconds.
	MaxWait time.Duration
}

// Rule is one limit, and the requests that it applies to. Only Limit is required.
type Rule struct {
	// Name identifies the rule in headers, events and the store. It is required
	// if there are several rules; otherwise empty means the limiter's name.
	Name string

	// Key says whose bucket a request is charged to. Nil means [keyfunc.Peer] on
	// a Handler, and the host on a Transport.
	Key keyfunc.Func

	// Missing says what happens to a request whose key is unknown. By default all
	// of them share one bucket.
	Missing Missing

	// Limit is each key's limit.
	Limit Limit

	// LimitFor gives a request a different limit, such as that of its plan. If it
	// returns the zero Limit or an invalid one, Limit applies. Limits that take the
	// same time to refill share a key's bucket; any other has one of its own.
	// A limit that may change should be [Limit.Named], so that it keeps its buckets.
	LimitFor func(*http.Request) Limit

	// Routes confines the rule to these patterns, as Config.Route gives them. One
	// without a method matches every method. The routes share each key's bucket.
	// Empty means all routes. [Limiter.CheckRoutes] finds a pattern that names no route.
	Routes []string

	// Default confines the rule to the requests whose route and method no rule lists in its Routes.
	Default bool

	// When confines the rule to the requests for which it returns true.
	When func(*http.Request) bool

	// Cost returns the tokens that a request takes. Zero is free, and a negative
	// cost counts as 1. Nil means 1. If the rule charges afterwards, Cost is the deposit:
	// it is cut to the burst, and nil or anything under 1 means the default.
	Cost func(*http.Request) int

	// Meter makes the rule charge afterwards: each request costs what is passed to [Report]
	// under this name, such as "tokens" or "rows". To charge measured time, leave it empty
	// and use a [TimeLimit].
	//
	// Either way a request pays a deposit before it runs, by default 1/20 of the burst (1/200 on
	// a Global rule), and another whenever that is used up. The rest is refunded when it ends.
	// No request starts unless its key can pay the deposit, so a key can outrun its limit only
	// by what its running requests go on to cost beyond their deposits.
	Meter string

	// ChargeIf makes the rule count only some outcomes, such as failed logins.
	// Every request is charged before it runs, so parallel attempts cannot outrun
	// the limit, and refunded if ChargeIf returns false for its status or another
	// guard refuses it.
	ChargeIf func(status int) bool

	// Global makes the rule a ceiling on all requests together. It has no Key,
	// refuses with 503 and appears in no header. A client that takes more than an
	// equal share must leave part of the burst to the others.
	Global bool

	// Reserve is the share of the burst, from 0 to under 1, that only high and
	// critical requests may take. Low and background requests also leave the same
	// share of the rest to normal ones.
	Reserve float64

	// Shadow makes this rule alone decide and report, but refuse nothing.
	Shadow bool

	// HotKeys lets this process take tokens from the Store ahead, in small lots, for the keys
	// that are busy, so that their requests need not wait for it. All replicas together hold at
	// most 5% of a key's burst, so it is admitted at most that much more, or less, than its limit
	// says. Cold keys, keys near their limit and bursts under 200 stay exact, as do limits of time.
	// A rule with a Meter cannot have it.
	HotKeys bool

	// Fallback is each process's limit while the store is failing. Zero means the
	// limit divided by the replicas, with a burst of at least 1. It never raises a
	// limit from LimitFor.
	Fallback Limit
}

// Missing says what a rule does with a request whose key is unknown.
type Missing uint8

// The choices for Rule.Missing.
const (
	MissingShare  Missing = iota // charge one bucket, shared by all such requests
	MissingSkip                  // leave the request to the other rules
	MissingRefuse                // refuse it
)

const (
	defaultMaxWait = 30 * time.Second
	longestMaxWait = 24 * time.Hour
)

func (c *Config) check() error {
	switch {
	case c.Headers > HeadersNone:
		return fmt.Errorf("Config.Headers is %d, which is not one of the Headers constants", c.Headers)
	case c.Outage > store.PolicyAllow:
		return fmt.Errorf("Config.Outage is %d, which is not one of the store.Policy constants", c.Outage)
	case c.Replicas < 0:
		return fmt.Errorf("Config.Replicas is %d, must not be negative", c.Replicas)
	case c.MaxWait < 0 || c.MaxWait > longestMaxWait:
		return fmt.Errorf("Config.MaxWait is %v, must be 0 to 24h", c.MaxWait)
	}
	return nil
}

func (r *Rule) check(c *Config, alone bool) error {
	if r.Name != "" || !alone {
		if err := guard.CheckName(r.Name); err != nil {
			return fmt.Errorf("Name: %w", err)
		}
	}
	if err := r.Limit.check(); err != nil {
		return fmt.Errorf("Limit.%w (for no limit use Unlimited, and for no requests DenyAll)", err)
	}
	if err := r.Fallback.check(); err != nil && r.Fallback != (Limit{}) {
		return fmt.Errorf("Fallback.%w", err)
	}
	if err := r.checkUnit(r.Limit); err != nil {
		return fmt.Errorf("Limit %w", err)
	}
	switch {
	case r.Meter != strings.TrimSpace(r.Meter):
		return fmt.Errorf("Meter is %.80q, must not begin or end with a space", r.Meter)
	case r.Meter != "" && r.ChargeIf != nil:
		return errors.New("ChargeIf must be nil on a rule with a Meter; report nothing for a request that does not count")
	case r.Meter != "" && r.HotKeys:
		return errors.New("HotKeys has no effect on a rule with a Meter, whose deposits are always paid to the Store")
	case r.Fallback != Limit{} && r.Limit.special == 0 && !r.Fallback.standsFor(r.Limit):
		return errors.New("Fallback and Limit must both be limits of time, or neither")
	case r.Fallback != Limit{} && c.Outage != store.PolicyLocal:
		return fmt.Errorf("Fallback has no effect with Config.Outage %q", c.Outage)
	case r.Missing > MissingRefuse:
		return fmt.Errorf("Missing is %d, which is not one of the Missing constants", r.Missing)
	case r.Global && r.Key != nil:
		return errors.New("Key must be nil on a Global rule")
	case !(r.Reserve >= 0 && r.Reserve < 1):
		return fmt.Errorf("Reserve is %v, must be from 0 to under 1", r.Reserve)
	case len(r.Routes) > 0 && r.Default:
		return errors.New("Default must be false on a rule with Routes")
	case len(r.Routes) > 0 && c.Route == nil:
		return errors.New("Routes needs Config.Route, such as keyfunc.Route(mux)")
	}
	return nil
}

// checkUnit reports why the rule cannot charge what a limit counts.
func (r *Rule) checkUnit(limit Limit) error {
	if limit.timed && (r.Meter != "" || r.ChargeIf != nil) {
		return fmt.Errorf("is %v, a limit of time, which a rule that counts reports (Meter) or outcomes (ChargeIf) cannot have", limit)
	}
	return nil
}
