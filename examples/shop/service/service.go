// Package service is a small shop that scupper protects. guards.go and scupper.yaml
// are the parts to copy; the rest is a service like any other.
package service

import (
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

// Config configures a [Shop].
type Config struct {
	Redis       redis.UniversalClient // nil keeps the guards' state in memory
	PolicyFile  string                // empty means the built-in scupper.yaml
	Proxies     keyfunc.Proxies       // replaces the built-in policy's clients
	Recommender string                // the URL of a [Recommender]
	Password    string                // of every account
	Operator    string                // the console's password; empty makes it read-only
	Secret      []byte                // signs sessions; replicas must share it
	DrainDelay  time.Duration
	Logger      *slog.Logger
	Without     Protection // left out, for comparison

	// RedisTimeout is how long the guards wait for Redis. Zero means the store's default.
	RedisTimeout time.Duration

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

	guards  *stack.Stack
	db      *database
	closers []func() error
}

const maxBody = 16 << 10

//go:embed scupper.yaml
var builtInPolicy []byte

// New returns a shop. Call Close when its servers have stopped.
func New(config Config) (*Shop, error) {
	s := &Shop{db: newDatabase(config.Query)}
	if err := s.open(config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Shop) open(config Config) error {
	registry := prometheus.NewRegistry()
	measure, err := metrics.New(registry, metrics.Config{})
	if err != nil {
		return err
	}
	shared, err := s.connect(config, measure)
	if err != nil {
		return err
	}
	builtIn, err := config.builtInPolicy()
	if err != nil {
		return err
	}
	if s.guards, err = protect(config, builtIn, shared, measure); err != nil {
		return err
	}
	s.closers = append(s.closers, s.guards.Close)
	exports, err := newExports(config, s.guards, shared, registry, s.db)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, exports.close)
	mux, err := s.routes(config, exports)
	if err != nil {
		return err
	}
	public, err := s.guards.Wrap(mux)
	if err != nil {
		return err
	}
	switch config.Without {
	case AllGuards:
		public = s.guards.Guards().Drainer.Handler(measure.Handler(mux))
	case Shedder:
		s.guards.Guards().Shedder.SetShadow(true)
	}

	internal := http.NewServeMux()
	internal.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	internal.Handle("/admin/", s.guards.Console())
	s.Public, s.Internal = newServer(public), newServer(internal)
	return nil
}

// connect returns the store that replicas share, or nil if there is no Redis.
func (s *Shop) connect(config Config, measure *metrics.Metrics) (shared store.Store, err error) {
	if config.Redis != nil && config.Without != AllGuards {
		onRedis, err := redisstore.New(config.Redis, redisstore.Config{Prefix: "shop", Timeout: config.RedisTimeout, Observer: measure, Logger: config.Logger})
		if err != nil {
			return nil, err
		}
		shared, s.closers = onRedis, append(s.closers, onRedis.Close)
	}
	return shared, nil
}

// builtInPolicy returns scupper.yaml as it was when the shop was built, or nil if there is a PolicyFile.
func (c Config) builtInPolicy() (p *policy.Policy, err error) {
	if c.PolicyFile != "" {
		if c.Proxies.Header != "" {
			err = errors.New("service: with a policy file, name the proxies under its key clients")
		}
		return nil, err
	}
	if p, err = policy.Parse("scupper.yaml", builtInPolicy); err != nil {
		return nil, err
	}
	p.Clients = &c.Proxies
	if c.Without == AllGuards {
		p = new(policy.Policy)
	}
	return p, nil
}

func (s *Shop) routes(config Config, exports *exports) (*http.ServeMux, error) {
	accounts, err := newAccounts(config.Password, config.Secret)
	if err != nil {
		return nil, err
	}
	catalogue := &catalogue{db: s.db, recommender: config.Recommender, client: new(http.Client)}
	if config.Without != AllGuards {
		catalogue.client.Transport = s.guards.Transport(nil)
	}
	loggedIn := scupper.Chain(accounts.require, s.guards.User(customer))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", s.guards.Guards().Drainer.Ready)
	mux.HandleFunc("GET /products", catalogue.list)
	mux.HandleFunc("GET /products/{id}", catalogue.show)
	mux.Handle("GET /products/{id}/related", s.guards.Guards().Ladder.Reduce(http.HandlerFunc(catalogue.related), http.HandlerFunc(bestSellers)))
	mux.HandleFunc("POST /products/{id}/reviews", catalogue.review)
	mux.HandleFunc("GET /search", catalogue.search)
	mux.HandleFunc("POST /login", accounts.login)
	mux.Handle("POST /checkout", loggedIn(http.HandlerFunc(catalogue.checkout)))
	mux.Handle("POST /exports", loggedIn(exports.submit))
	mux.Handle("GET /exports/{id}", loggedIn(exports.status))
	return mux, nil
}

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

// Serve runs both servers at their addresses until ctx ends, and then drains the shop.
func (s *Shop) Serve(ctx context.Context) error {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Internal.Addr)
	if err != nil {
		return err
	}
	defer s.Internal.Close()
	go func() { _ = s.Internal.Serve(l) }() // until closed
	return s.guards.Serve(ctx, s.Public, nil)
}

// Shutdown drains a shop whose servers the caller has started, and stops them.
func (s *Shop) Shutdown(ctx context.Context) error {
	return s.guards.Guards().Drainer.Shutdown(ctx, s.Public, s.Internal)
}

// Close stops the shop's workers and releases its store.
func (s *Shop) Close() (err error) {
	for _, release := range slices.Backward(s.closers) {
		err = errors.Join(err, release())
	}
	return err
}
