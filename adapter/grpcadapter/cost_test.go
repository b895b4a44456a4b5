package grpcadapter_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

func TestAReportedCostDelaysTheNextCall(t *testing.T) {
	limiter := limiting(ratelimit.Rule{Meter: "rows"}, 100)
	c := dial(t, serve(t, service{unary: func(ctx context.Context) error {
		Equal(t, "counted", ratelimit.Report(ctx, "rows", 500), true)
		return nil
	}}, limiter.Handler))
	Equal(t, "the costly call", c.code(codes.OK), codes.OK)
	Equal(t, "the next", c.code(codes.OK), codes.ResourceExhausted)
}

func TestMeasuredTimeDelaysTheNextCall(t *testing.T) {
	slow := service{unary: func(context.Context) error { time.Sleep(100 * time.Millisecond); return nil }}
	c := dial(t, startWithPolicy(t, "clients: direct\nlimit: 50ms/h", slow))
	Equal(t, "the slow call", c.code(codes.OK), codes.OK)
	Equal(t, "the next", c.code(codes.OK), codes.ResourceExhausted)
}
