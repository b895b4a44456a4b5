// This program checks that the gRPC adapter works once installed.
package main

import (
	"context"
	"log"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/scupper-go/scupper/adapter/grpcadapter"
	"github.com/scupper-go/scupper/ratelimit"
)

func main() {
	limiter, err := ratelimit.New(ratelimit.Config{
		Rules: []ratelimit.Rule{{Name: "method", Key: grpcadapter.Route, Limit: ratelimit.Limit{Count: 1, Per: time.Hour}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	intercept := grpcadapter.UnaryServerInterceptor(limiter.Handler)
	echo := func(_ context.Context, message any) (any, error) { return message, nil }
	for _, want := range []codes.Code{codes.OK, codes.ResourceExhausted} {
		if _, err := intercept(context.Background(), nil, &grpc.UnaryServerInfo{FullMethod: "/shop.Catalog/Get"}, echo); status.Code(err) != want {
			log.Fatalf("got %v, want %v", err, want)
		}
	}
}
