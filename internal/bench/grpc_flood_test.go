package bench

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/scupper-go/scupper/adapter/grpcadapter"
	. "github.com/scupper-go/scupper/internal/testkit"
	guards "github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

// pooledService has a cheap method and a dear one, which share a pool.
type pooledService struct {
	pb.UnimplementedTestServiceServer
	pool chan struct{}
}

func (s pooledService) EmptyCall(ctx context.Context, _ *pb.Empty) (*pb.Empty, error) {
	return new(pb.Empty), s.query(ctx, 2*time.Millisecond)
}

func (s pooledService) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	return new(pb.SimpleResponse), s.query(ctx, 200*time.Millisecond)
}

func (s pooledService) query(ctx context.Context, takes time.Duration) error {
	select {
	case s.pool <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	time.Sleep(takes) // as in the overload runs, a query that has begun cannot be stopped
	<-s.pool
	return nil
}

// BenchmarkGRPCFlood is the overload run "costly another route" over gRPC. 100 users call the cheap method
// twice a second each. After 5 s, 500 bots call the dear one every two seconds each, which is five times
// what the pool of 10 can do. Every call has a second. The policy says only how to tell clients apart.
func BenchmarkGRPCFlood(b *testing.B) {
	bare, bareListener := grpc.NewServer(), Must(net.Listen("tcp", "127.0.0.1:0"))
	pb.RegisterTestServiceServer(bare, pooledService{pool: make(chan struct{}, 10)})
	go func() { _ = bare.Serve(bareListener) }()
	defer bare.Stop()

	clients := Must(policy.Parse("flood.yaml", []byte("clients: {header: X-Forwarded-For, trusted: [127.0.0.1/32]}")))
	guards := Must(guards.New(guards.Config{Policy: clients, DrainDelay: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}))
	defer guards.Close()
	guarded, guardedListener := grpcadapter.NewServer(guards), Must(net.Listen("tcp", "127.0.0.1:0"))
	pb.RegisterTestServiceServer(guarded, pooledService{pool: make(chan struct{}, 10)})
	ctx, stop := context.WithCancel(b.Context())
	var serving, runs sync.WaitGroup
	serving.Go(func() { Equal(b, "serving", guarded.Serve(ctx, guardedListener), nil) })

	var without, with float64
	runs.Go(func() { without = floodGRPC(b, "no guard", dialGRPC(b, bareListener)) })
	runs.Go(func() { with = floodGRPC(b, "scupper", dialGRPC(b, guardedListener)) })
	runs.Wait()
	stop()
	serving.Wait()
	b.ReportMetric(with, "%users")
	b.ReportMetric(without, "%users-unguarded")
	if with < 99 {
		b.Errorf("%.1f%% of users' calls were served, want at least 99%%", with)
	}
}

// floodGRPC returns the percentage of the users' calls that were served during the flood.
func floodGRPC(b *testing.B, name string, client pb.TestServiceClient) float64 {
	const lead, length = 5 * time.Second, 15 * time.Second
	began := time.Now()
	var calls sync.WaitGroup
	// send makes calls at a steady rate whatever the answers, and counts those made after the lead.
	send := func(network, size, rate int, from time.Duration, call func(context.Context) error) (served, sent *atomic.Int64) {
		served, sent = new(atomic.Int64), new(atomic.Int64)
		calls.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(network)))
			for at := from; at < lead+length; at += time.Second / time.Duration(rate) {
				time.Sleep(time.Until(began.Add(at)))
				who := random.IntN(size)
				ctx := metadata.AppendToOutgoingContext(b.Context(), "x-forwarded-for", fmt.Sprintf("198.%d.%d.%d", network, who>>8, who&255))
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(ctx, time.Second)
					defer cancel()
					if err := call(ctx); at >= lead {
						sent.Add(1)
						if err == nil {
							served.Add(1)
						}
					}
				})
			}
		})
		return served, sent
	}
	served, sent := send(18, 100, 200, 0, func(ctx context.Context) error {
		_, err := client.EmptyCall(ctx, new(pb.Empty))
		return err
	})
	dear, _ := send(19, 500, 250, lead, func(ctx context.Context) error {
		_, err := client.UnaryCall(ctx, new(pb.SimpleRequest))
		return err
	})
	calls.Wait()
	percent := 100 * float64(served.Load()) / float64(sent.Load())
	b.Logf("%s: %.1f%% of users' calls served, and %d dear calls", name, percent, dear.Load())
	return percent
}
