// Package service is a small shop that scupper protects. guards.go is the part to
// copy; the rest is a service like any other.
package service

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/keyfunc"
)

// Config configures a [Shop].
type Config struct {
	Redis       redis.UniversalClient // nil keeps the guards' state in memory
	Proxies     keyfunc.Proxies
	Recommender string // the URL of a [Recommender]
	Password    string // of every account
	Operator    string // the console's password; empty makes it read-only
	Secret      []byte // signs sessions; replicas must share it
	DrainDelay  time.Duration
	Logger      *slog.Logger
	Without     Protection // left out, for comparison

	// Query runs a query that takes so long on a real database. Nil simulates one.
	Query func(ctx context.Context, takes time.Duration) error
}

// Protection names guards that a shop can run without.
type Protection uint8

// The choices for Config.Without.
const (
	AllGuards Protection = iota + 1
	Shedder
)

// Shop is the service.
type Shop struct {
	// Public serves customers, and Internal the operator. Each needs a listener.
	Public, Internal *http.Server

	guards  *guards
	db      *database
	exports *exports
}

const maxBody = 16 << 10

// New returns a shop. Call Close when its servers have stopped.
func New(config Config) (*Shop, error) {
	accounts, err := newAccounts(config.Password, config.Secret)
	if err != nil {
		return nil, err
	}
	mux, registry := http.NewServeMux(), prometheus.NewRegistry()
	g, err := newGuards(config, mux, registry)
	if err != nil {
		return nil, err
	}
	catalogue := &catalogue{db: newDatabase(config.Query), recommender: config.Recommender, client: &http.Client{Transport: g.outgoing}}

	mux.HandleFunc(routeHealth, func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc(routeReady, g.drainer.Ready)
	mux.HandleFunc(routeProducts, catalogue.list)
	mux.HandleFunc(routeProduct, catalogue.show)
	mux.Handle(routeRelated, g.reduce(http.HandlerFunc(catalogue.related), http.HandlerFunc(bestSellers)))
	mux.HandleFunc(routeReview, catalogue.review)
	mux.Handle(routeSearch, g.kept(http.HandlerFunc(catalogue.search)))
	mux.Handle(routeLogin, g.login(http.HandlerFunc(accounts.login)))
	mux.Handle(routeCheckout, accounts.require(g.customer(http.HandlerFunc(catalogue.checkout))))

	exports, err := newExports(config, g, registry, catalogue.db)
	if err != nil {
		return nil, errors.Join(err, g.close())
	}
	mux.Handle(routeExport, accounts.require(exports.submit))
	mux.Handle(routeExportStatus, accounts.require(exports.status))

	internal := http.NewServeMux()
	internal.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	if g.console != nil {
		internal.Handle("/admin/", g.console)
	}
	return &Shop{db: catalogue.db, Public: newServer(g.front(mux)), Internal: newServer(internal), guards: g, exports: exports}, nil
}

// The routes.
const (
	routeHealth       = "GET /healthz"
	routeReady        = "GET /readyz"
	routeProducts     = "GET /products"
	routeProduct      = "GET /products/{id}"
	routeRelated      = "GET /products/{id}/related"
	routeReview       = "POST /products/{id}/reviews"
	routeSearch       = "GET /search"
	routeLogin        = "POST /login"
	routeCheckout     = "POST /checkout"
	routeExport       = "POST /exports"
	routeExportStatus = "GET /exports/{id}"
)

// newServer bounds what a slow or oversized client can hold. No middleware can.
func newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           http.MaxBytesHandler(handler, maxBody),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      15 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    16 << 10,
	}
}

// SetDatabaseDown makes every query fail, or work again.
func (s *Shop) SetDatabaseDown(down bool) { s.db.down.Store(down) }

// Shutdown drains the shop and stops its servers.
func (s *Shop) Shutdown(ctx context.Context) error {
	return s.guards.drainer.Shutdown(ctx, s.Public, s.Internal)
}

// Close stops the shop's workers and releases its store.
func (s *Shop) Close() error { return errors.Join(s.exports.close(), s.guards.close()) }
