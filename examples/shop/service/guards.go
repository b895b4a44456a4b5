package service

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/admin"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/bulkhead"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

type middleware = func(http.Handler) http.Handler

type guards struct {
	front    middleware        // before authentication
	login    middleware        // around it
	customer middleware        // after it
	outgoing http.RoundTripper // to the recommender
	kept     middleware        // around pages that are the same for everyone
	reduce   func(full, cheap http.Handler) http.Handler
	console  *admin.Console
	drainer  *shed.Drainer
	observer scupper.Observer
	state    store.Store // if nil, each guard keeps its own in memory
	close    func() error
}

func newGuards(config Config, mux *http.ServeMux, registry prometheus.Registerer) (*guards, error) {
	route := keyfunc.Route(mux)
	measure, err := metrics.New(registry, metrics.Config{Route: route})
	if err != nil {
		return nil, err
	}
	drainer, err := shed.NewDrainer(shed.DrainerConfig{Delay: config.DrainDelay, Options: scupper.Options{Observer: measure}})
	if err != nil {
		return nil, err
	}
	g := &guards{drainer: drainer, front: scupper.Chain(measure.Handler, drainer.Handler), login: scupper.Chain(), kept: scupper.Chain(), customer: scupper.Chain(), close: func() error { return nil }}
	g.reduce = func(full, _ http.Handler) http.Handler { return full }
	if config.Without == AllGuards {
		return g, nil
	}
	ip, err := keyfunc.ClientIP(config.Proxies)
	if err != nil {
		return nil, err
	}
	var regulars store.Rosters
	if config.Redis != nil {
		shared, err := redisstore.New(config.Redis, redisstore.Config{Prefix: "shop", Observer: measure, Logger: config.Logger})
		if err != nil {
			return nil, err
		}
		g.state, regulars, g.close = shared, shared, shared.Close
	}
	closeStore := g.close
	if g.console, err = admin.New(admin.Config{Store: g.state, Logger: config.Logger, Authorize: operator(config.Operator)}); err != nil {
		return nil, errors.Join(err, closeStore())
	}
	g.close = func() error { return errors.Join(g.console.Close(), closeStore()) }
	g.observer = scupper.Observers(measure, g.console, scupper.LogObserver(config.Logger))
	options := scupper.Options{Observer: g.observer, Skip: shed.IsHealthProbe}

	// Each kind of route has a quota of its own, so a flood of searches cannot
	// spend the one for paying.
	visitors, err1 := ratelimit.New(ratelimit.Config{
		Name: "visitors", Options: options, Store: g.state, Route: route,
		Rules: []ratelimit.Rule{
			{Name: "browse", Key: ip, Routes: []string{routeProducts, routeProduct, routeRelated, routeReview, routeExport, routeExportStatus, keyfunc.Unmatched}, Limit: ratelimit.Limit{Count: 20, Per: time.Second, Burst: 40}},
			{Name: "search", Key: ip, Routes: []string{routeSearch}, Limit: ratelimit.Limit{Count: 10, Per: time.Second, Burst: 15}},
			{Name: "checkout", Key: ip, Routes: []string{routeCheckout}, Limit: ratelimit.Limit{Count: 5, Per: time.Second, Burst: 10}},
			{Name: "login", Key: ip, Routes: []string{routeLogin}, Limit: ratelimit.Limit{Count: 20, Per: time.Minute}},
		},
	})
	customers, err2 := ratelimit.New(ratelimit.Config{
		Name: "customers", Options: options, Store: g.state,
		Rules: []ratelimit.Rule{{Name: "orders", Key: keyfunc.Context(accountKey{}), Limit: ratelimit.Limit{Count: 30, Per: time.Minute}}},
	})
	// This one reads the body, so it comes after the limit by address.
	logins, err3 := ratelimit.New(ratelimit.Config{
		Name: "logins", Options: options, Store: g.state,
		Rules: []ratelimit.Rule{{
			Name: "failures", Key: keyfunc.JSONField("account"),
			Limit:    ratelimit.Limit{Count: 5, Per: 15 * time.Minute},
			ChargeIf: func(status int) bool { return status == http.StatusUnauthorized },
		}},
	})
	deadlines, err4 := shed.NewDeadlines(shed.DeadlinesConfig{
		Options: options, Route: route, Default: time.Second, Routes: map[string]time.Duration{routeCheckout: 3 * time.Second},
	})
	var shedder *shed.Shedder
	ladder, err9 := degrade.New(degrade.Config{
		Name: "shop", Options: options, Store: g.state, MaxAuto: degrade.LevelReadOnly,
		Critical: func(r *http.Request) bool { return r.URL.Path == "/login" }, // checkout is, by its priority
		Signals: []degrade.Signal{
			degrade.ErrorRate(0.5, 10*time.Second),
			degrade.Latency(0.99, 300*time.Millisecond, 2*time.Minute),
			degrade.When(func() bool { return shedder.Stats().Pressure > 0.5 }, time.Minute),
		},
	})
	orStale := options
	orStale.Reject = ladder.Reject
	shedder, err5 := shed.New(shed.Config{Name: "shed", Options: orStale, Key: ip, Store: regulars, Priority: priority})

	// The recommender may hold at most 4 of the database's 10 connections.
	retrier, err6 := retry.New(retry.Config{Options: options, BaseDelay: 10 * time.Millisecond})
	circuit, err7 := breaker.New(breaker.Config{Name: "recommender", Options: options})
	compartment, err8 := bulkhead.New(bulkhead.Config{Name: "recommender-calls", Options: options, MaxConcurrent: 4})
	if err := errors.Join(err1, err2, err3, err4, err5, err6, err7, err8, err9); err != nil {
		return nil, errors.Join(err, g.close())
	}
	if err := g.console.Add(drainer, deadlines, visitors, customers, logins, shedder, ladder, retrier, circuit, compartment); err != nil {
		return nil, errors.Join(err, g.close())
	}
	shedder.SetShadow(config.Without == Shedder)
	g.front = scupper.Chain(g.front, deadlines.Handler, shedder.Handler, visitors.Handler, ladder.Handler)
	g.kept, g.reduce = ladder.Shared().Handler, ladder.Reduce
	g.outgoing = retrier.Transport(deadlines.Transport(circuit.Transport(compartment.Transport(nil))))
	g.login, g.customer = logins.Handler, customers.Handler
	return g, nil
}

// operator checks the console's password.
func operator(password string) func(*http.Request) (string, bool) {
	if password == "" {
		return nil
	}
	return func(r *http.Request) (string, bool) {
		name, given, _ := r.BasicAuth()
		return name, subtle.ConstantTimeCompare([]byte(given), []byte(password)) == 1
	}
}

// priority says what the shop gives up last.
func priority(r *http.Request) scupper.Priority {
	switch r.URL.Path {
	case "/checkout":
		return scupper.PriorityCritical
	case "/login":
		return scupper.PriorityHigh
	}
	return scupper.PriorityNormal
}
