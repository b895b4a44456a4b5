// Command shop runs a small service that scupper protects.
//
//	go run ./examples/shop [-redis localhost:6379] [-policy examples/shop/service/scupper.yaml]
//
// Replicas must be given the same SHOP_SECRET, which signs sessions. The console is
// read-only unless SHOP_OPERATOR_PASSWORD is set.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/keyfunc"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	config := service.Config{Secret: []byte(cmp.Or(os.Getenv("SHOP_SECRET"), rand.Text())), Operator: os.Getenv("SHOP_OPERATOR_PASSWORD")}
	public := flag.String("addr", "127.0.0.1:8080", "address for customers")
	internal := flag.String("internal", "127.0.0.1:8081", "address for metrics, and the console at /admin/")
	redisAddr := flag.String("redis", "", "address of a Redis that replicas share (default: keep state in memory)")
	flag.StringVar(&config.PolicyFile, "policy", "", "policy file, which is reloaded when it changes (default: the built-in one)")
	flag.StringVar(&config.Password, "password", "open sesame", "password of every account")
	flag.DurationVar(&config.DrainDelay, "drain", 5*time.Second, "how long to keep serving after readiness fails at shutdown")
	flag.Func("proxies", "networks of the proxies whose X-Forwarded-For is believed, without -policy", func(list string) (err error) {
		config.Proxies.Header = "X-Forwarded-For"
		config.Proxies.Trusted, err = keyfunc.ParseNetworks(list)
		return err
	})
	flag.Parse()

	if *redisAddr != "" {
		config.Redis = redis.NewClient(&redis.Options{Addr: *redisAddr})
		defer config.Redis.Close()
	}
	recommender, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer recommender.Close()
	go func() { _ = http.Serve(recommender, new(service.Recommender)) }() // until closed
	config.Recommender = "http://" + recommender.Addr().String()

	shop, err := service.New(config)
	if err != nil {
		return err
	}
	defer shop.Close()

	shop.Public.Addr, shop.Internal.Addr = *public, *internal
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	slog.Info("shop is opening", "addr", *public, "internal", *internal)
	return shop.Serve(ctx)
}
