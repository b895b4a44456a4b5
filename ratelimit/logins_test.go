package ratelimit_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store"
)

const home, cafe = "192.0.2.1", "192.0.2.2"

func stranger(i int) string { return fmt.Sprintf("10.0.%d.%d", i/256, i%256) }

var loginRule = ratelimit.LoginRule{Routes: []string{"/login"}, Account: "email", PerAccount: limit("2/h"), PerAddress: limit("3/h")}

func newLogins(shared store.Buckets) *ratelimit.Logins {
	return Must(ratelimit.NewLogins(ratelimit.LoginsConfig{Name: "logins", Store: shared, Route: byPath, Rule: loginRule}))
}

// attempt returns a login that echoStatus answers with the given status.
func attempt(account, address string, status int) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/login", strings.NewReader(`{"email":"`+account+`"}`))
	r.RemoteAddr = address + ":1"
	r.Header.Set("X-Status", strconv.Itoa(status))
	return r
}

// try makes an attempt for each status in want. Those that want 429 have a wrong password.
func try(t *testing.T, g *ratelimit.Logins, account, address string, want ...int) {
	t.Helper()
	for _, status := range want {
		answer := status
		if status == http.StatusTooManyRequests {
			answer = http.StatusUnauthorized
		}
		Equal(t, account+" at "+address, Serve(g.Handler(echoStatus), attempt(account, address, answer)).Code, status)
	}
}

// onEachStore gives a test a way to open replicas that share a new store.
func onEachStore(t *testing.T, test func(t *testing.T, replica func() *ratelimit.Logins)) {
	t.Run("none", func(t *testing.T) {
		only := newLogins(nil)
		test(t, func() *ratelimit.Logins { return only })
	})
	t.Run("memory", func(t *testing.T) {
		shared := memory()
		test(t, func() *ratelimit.Logins { return newLogins(shared) })
	})
	t.Run("redis", func(t *testing.T) {
		server := redistest.Start(t)
		test(t, func() *ratelimit.Logins { return newLogins(redisStore(t, server)) })
	})
}

func TestAnOwnerIsNotLockedOutOfAKnownPlace(t *testing.T) {
	onEachStore(t, func(t *testing.T, replica func() *ratelimit.Logins) {
		try(t, replica(), "ann", home, 200, 303, 200, 200)
		g := replica()
		try(t, g, "ann", stranger(0), 401, 403, 429)
		try(t, g, " ANN", stranger(1), 429)
		for i, status := range []int{401, 401, 401, 429} { // a neighbour uses up the address
			try(t, g, "other"+strconv.Itoa(i), home, status)
		}
		g = replica()
		try(t, g, "Ann", home, 200, 401, 200, 401, 429)
		try(t, g, "ann", cafe, 429)
	})
}

func TestParallelAttemptsCannotOutrunTheLimit(t *testing.T) {
	onEachStore(t, func(t *testing.T, replica func() *ratelimit.Logins) {
		g := replica()
		try(t, g, "ann", home, 200)
		for _, address := range []func(int) string{stranger, func(int) string { return home }} {
			const attempts = 30
			var decided, guesses atomic.Int64
			allDecided := make(chan struct{})
			decide := func() {
				if decided.Add(1) == attempts {
					close(allDecided)
				}
			}
			h := g.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				guesses.Add(1)
				decide()
				<-allDecided
				w.WriteHeader(http.StatusUnauthorized)
			}))
			Parallel(attempts, func(i int) {
				if Serve(h, attempt("ann", address(i), 0)).Code == http.StatusTooManyRequests {
					decide()
				}
			})
			Equal(t, "guesses", guesses.Load(), 2)
		}
	})
}

func TestAUsedUpAddressIsRefusedUnread(t *testing.T) {
	onEachStore(t, func(t *testing.T, replica func() *ratelimit.Logins) {
		g := replica()
		for i := range 3 {
			try(t, g, strconv.Itoa(i), cafe, 401)
		}
		r, body := attempt("", cafe, 200), strings.NewReader("{}")
		r.Body = io.NopCloser(body)
		w := Serve(g.Handler(echoStatus), r)
		Equal(t, "status", w.Code, 429)
		Equal(t, "has Retry-After", w.Header().Get("Retry-After") != "", true)
		Equal(t, "bytes unread", body.Len(), 2)
	})
}

func TestOnlyALoginMakesAPlaceKnown(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	form, abandoned, twoNames := attempt("ann", cafe, 200), attempt("ann", cafe, 0), attempt("eve", cafe, 200)
	form.Method, twoNames.URL.RawQuery = http.MethodGet, "email=ann"
	abandoned.Header.Del("X-Status")
	g := newLogins(nil)
	for _, r := range []*http.Request{form, abandoned.WithContext(cancelled), twoNames} {
		Serve(g.Handler(echoStatus), r)
	}
	try(t, g, "ann", cafe, 400, 404, 307, 500)
	try(t, g, "eve", cafe, 200)
	try(t, g, "ann", stranger(0), 401, 401)
	try(t, g, "ann", cafe, 429)
}

func TestAFloodOfPlacesPushesNoneOut(t *testing.T) {
	g := newLogins(Must(store.NewMemory(store.MemoryConfig{MaxKeys: 16})))
	g.SetMaxLocalMarks(100)
	try(t, g, "ann", home, 200)
	for i := range 300 {
		try(t, g, strconv.Itoa(i), stranger(i), 200)
	}
	try(t, g, "ann", cafe, 401, 401, 429)
	try(t, g, "ann", home, 200)
}

func TestPlacesAreFewAndAgeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newLogins(nil)
		for i := range 33 {
			try(t, g, "ann", stranger(i), 200)
		}
		time.Sleep(89 * 24 * time.Hour)
		try(t, g, "ann", cafe, 401, 401)
		try(t, g, "ann", stranger(31), 200)
		try(t, g, "ann", stranger(32), 429)
		time.Sleep(2 * 24 * time.Hour)
		try(t, g, "ann", cafe, 401, 401)
		try(t, g, "ann", stranger(31), 200)
		try(t, g, "ann", stranger(30), 429)
	})
}

func TestLoginsThroughChangesAndAnOutage(t *testing.T) {
	shared := &flaky{Buckets: memory()}
	g := newLogins(shared)
	try(t, g, "ann", home, 200)
	try(t, g, "ann", cafe, 401, 401, 429)
	expect(t, g.Handler(echoStatus), "401 401 401 401", "POST /other", "X-Status", "401")

	g.RemoveRule()
	try(t, g, "ann", cafe, 401)
	changed := loginRule
	changed.Shadow, changed.PerAccount = true, limit("2/day")
	Equal(t, "error", g.SetRule(changed), nil)
	try(t, g, "ann", cafe, 401)
	Equal(t, "error", g.SetRule(loginRule), nil)
	try(t, g, "ann", cafe, 429)

	shared.down = true
	try(t, g, "ann", cafe, 401, 401, 429)
	try(t, g, "ann", home, 200)
	Equal(t, "error", g.Limiter().Block(keyfunc.Account("ann"), time.Hour), nil)
	try(t, g, "ann", home, 429)
}

func TestABadLoginRuleNamesTheField(t *testing.T) {
	for field, rule := range map[string]ratelimit.LoginRule{
		"Account":           {Account: " "},
		"Failures has 41":   {Account: "a", Failures: []int{41}},
		"Successes has 401": {Account: "a", Successes: []int{401}},
		"PerAccount.Per":    {Account: "a", PerAccount: ratelimit.Limit{Count: 1}},
		"PerAddress.Per":    {Account: "a", PerAddress: ratelimit.Limit{Count: 1}},
		"Routes needs":      {Account: "a", Routes: []string{"/login"}},
	} {
		_, err := ratelimit.NewLogins(ratelimit.LoginsConfig{Rule: rule})
		ErrorNames(t, err, "LoginsConfig.Rule."+field)
	}
}
