package bench

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/priority"
	"github.com/go-chi/httprate"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/examples/shop/service"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

var shopSecret = []byte("secret")

// runReplica is a shop on a pool of 5 connections. It prints a line when it listens, shuts
// down when its input closes, and then prints how many refusals lacked a Retry-After.
func runReplica(guards, addr, database, master, sentinel string) {
	ctx := context.Background()
	pool := Must(pgxpool.New(ctx, database+"&pool_max_conns=5"))
	config := service.Config{
		Password: "unused", Secret: shopSecret, Logger: slog.New(slog.DiscardHandler), DrainDelay: 100 * time.Millisecond,
		Proxies: keyfunc.Proxies{Header: "X-Real-IP", Hops: 1}, Without: service.AllGuards,
		Query: func(ctx context.Context, takes time.Duration) error {
			_, err := pool.Exec(ctx, "select pg_sleep($1) from products", takes.Seconds())
			return err
		},
	}
	if guards == "scupper" {
		config.Without, config.Redis = 0, redis.NewFailoverClient(&redis.FailoverOptions{MasterName: master, SentinelAddrs: []string{sentinel}})
	}
	shop := Must(service.New(config))
	next := shop.Public.Handler
	if guards == "peers" {
		next = bestOfPeers(next)
	}
	var unhinted atomic.Int64
	shop.Public.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w, record := scupper.Track(w)
		next.ServeHTTP(w, r)
		if status := record.Status(); (status == 429 || status == 503) && w.Header().Get("Retry-After") == "" && r.Context().Err() == nil {
			unhinted.Add(1)
		}
	})
	listener := Must(net.Listen("tcp", addr))
	go func() { _ = shop.Public.Serve(listener) }() // until the shutdown
	fmt.Println("listening")
	_, _ = io.Copy(io.Discard, os.Stdin)
	ctx, cancel := context.WithTimeout(ctx, 1500*time.Millisecond)
	defer cancel()
	_ = shop.Shutdown(ctx) // what is left by then shows in the results
	fmt.Println(unhinted.Load())
}

// bestOfPeers gives httprate the shop's limit on searches for each path, and failsafe-go its
// deadlines and priorities. httprate counts in memory, so it is spared Redis's faults.
func bestOfPeers(next http.Handler) http.Handler {
	prioritizer := adaptivelimiter.NewPrioritizer()
	prioritizer.ScheduleCalibrations(context.Background(), 100*time.Millisecond)
	limiter := adaptivelimiter.NewBuilder[struct{}]().WithQueueing(2, 3).BuildPrioritized(prioritizer)
	byAddress := httprate.LimitBy(10, time.Second, func(r *http.Request) (string, error) { return r.Header.Get("X-Real-IP") + r.URL.Path, nil })
	return byAddress(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rank, patience := priority.Medium, time.Second
		if r.URL.Path == "/checkout" {
			rank, patience = priority.VeryHigh, 3*time.Second
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		permit, err := limiter.AcquirePermitWithPriority(ctx, rank)
		if err != nil {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		defer permit.Record()
		next.ServeHTTP(w, r.WithContext(ctx))
	}))
}
