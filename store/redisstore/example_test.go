package redisstore_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store/redisstore"
)

// Every replica that runs this shares one limit.
func Example() {
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer client.Close()
	shared, err := redisstore.New(client, redisstore.Config{Prefix: "shop"})
	if err != nil {
		log.Print(err)
		return
	}
	defer shared.Close()

	limiter, err := ratelimit.New(ratelimit.Config{
		Name: "api", Store: shared,
		Rules: []ratelimit.Rule{{Limit: ratelimit.Limit{Count: 10, Per: time.Second}}},
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(limiter.Allow(context.Background(), ratelimit.Claim{Key: "ann"}))
}
