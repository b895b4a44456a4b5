package ratelimit

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

// LoginsConfig configures [Logins]. Only Rule.Account is required.
type LoginsConfig struct {
	// Name identifies the guard in events and in the store. It is required with a Store;
	// otherwise empty means "logins".
	Name string

	Options scupper.Options

	// Rule says what a login is, and how many may fail.
	Rule LoginRule

	// Route gives a request's route pattern. It is required if the rule has Routes.
	Route keyfunc.Func

	// Store keeps the failures and the known places. Nil means this process's memory.
	Store store.Buckets

	// Outage and Replicas are as in [Config].
	Outage   store.Policy
	Replicas int
}

// LoginRule is the settings of [Logins] that can change while it runs.
type LoginRule struct {
	// Routes are the patterns of the logins. Empty means every request that reaches the Handler.
	Routes []string

	// Account is the form or JSON field that names the account, such as "email". Dots lead into
	// nested JSON objects. A request that names no account counts only against its address.
	Account string

	// Address gives the client's address. Nil means [keyfunc.Peer].
	Address keyfunc.Func

	// Failures are the statuses of a failed login. Empty means 401 and 403.
	Failures []int

	// Successes are the statuses that prove a login, and so make its address known for the
	// account. Empty means those of 2xx, 302 and 303 that are not Failures.
	Successes []int

	// PerAccount limits an account's failures from all unknown addresses together, and from each
	// known one. Zero means 5 in 15 minutes.
	PerAccount Limit

	// PerAddress limits an address's failures at accounts for which it is not known. Zero means
	// 20 in 15 minutes.
	PerAddress Limit

	// Shadow makes the rule decide and report, but refuse nothing.
	Shadow bool
}

// The names of the limiter's rules.
const accountRule, addressRule, placeRule = "account", "address", "known-place"

// withDefaults returns a copy that shares no statuses with the caller's.
func (r LoginRule) withDefaults() LoginRule {
	r.Account = strings.TrimSpace(r.Account)
	r.Failures, r.Successes = slices.Clone(r.Failures), slices.Clone(r.Successes)
	if len(r.Failures) == 0 {
		r.Failures = []int{http.StatusUnauthorized, http.StatusForbidden}
	}
	r.PerAccount = cmp.Or(r.PerAccount, Limit{Count: 5, Per: 15 * time.Minute})
	r.PerAddress = cmp.Or(r.PerAddress, Limit{Count: 20, Per: 15 * time.Minute})
	return r
}

func (r *LoginRule) check() error {
	if r.Account == "" {
		return errors.New(`Account is empty, must name the field that holds the account, such as "email"`)
	}
	if err := r.PerAccount.check(); err != nil {
		return fmt.Errorf("PerAccount.%w", err)
	}
	if err := r.PerAddress.check(); err != nil {
		return fmt.Errorf("PerAddress.%w", err)
	}
	if r.PerAccount.timed || r.PerAddress.timed {
		return errors.New("PerAccount and PerAddress count failures, and must not be limits of time")
	}
	if i := slices.IndexFunc(r.Successes, r.fails); i >= 0 {
		return fmt.Errorf("Successes has %d, which is one of the Failures too", r.Successes[i])
	}
	return cmp.Or(checkStatuses("Failures", r.Failures), checkStatuses("Successes", r.Successes))
}

func checkStatuses(field string, statuses []int) error {
	for _, status := range statuses {
		if status < 200 || status > 599 {
			return fmt.Errorf("%s has %d, must have statuses from 200 to 599", field, status)
		}
	}
	return nil
}

func (r *LoginRule) fails(status int) bool { return slices.Contains(r.Failures, status) }

func (r *LoginRule) succeeds(status int) bool {
	if len(r.Successes) > 0 {
		return slices.Contains(r.Successes, status)
	}
	return !r.fails(status) && (status/100 == 2 || status == http.StatusFound || status == http.StatusSeeOther)
}

// accountKey reads the account from wherever a handler might.
func (r *LoginRule) accountKey() keyfunc.Func {
	sources := []keyfunc.Func{keyfunc.FormField(r.Account), keyfunc.JSONField(r.Account)}
	if path := strings.Split(r.Account, "."); len(path) > 1 {
		sources = append(sources, keyfunc.JSONField(path...))
	}
	return keyfunc.Same(sources...)
}

// rules returns the limiter's rules. Logins finds their keys itself.
func (r *LoginRule) rules() []Rule {
	return []Rule{
		{Name: addressRule, Limit: r.PerAddress, Routes: r.Routes, ChargeIf: r.fails, Shadow: r.Shadow, Key: r.Address},
		{Name: accountRule, Limit: r.PerAccount, Routes: r.Routes, ChargeIf: r.fails, Shadow: r.Shadow, Missing: MissingSkip},
		{Name: placeRule, Limit: r.PerAccount, Routes: r.Routes, ChargeIf: r.fails, Shadow: r.Shadow},
	}
}
