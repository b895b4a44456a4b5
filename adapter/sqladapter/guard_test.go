package sqladapter_test

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/adapter/sqladapter"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/retry"
)

// The tests with PostgreSQL are in internal/databases.

func TestBadConfigNamesItsField(t *testing.T) {
	for field, config := range map[string]sqladapter.Config{
		"PoolSize": {}, "Name has": {PoolSize: 1, Name: strings.Repeat("x", 56)}, "Name:": {PoolSize: 1, Name: "a:b"},
		"MaxWait": {PoolSize: 1, MaxWait: -1}, "Timeout": {PoolSize: 1, Timeout: -1}, "Attempts": {PoolSize: 1, Attempts: -1},
	} {
		_, err := sqladapter.New(config)
		ErrorNames(t, err, "Config."+field)
	}
}

func TestALongQueueDoesNotOpenTheBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := Must(sqladapter.New(sqladapter.Config{PoolSize: 5}))
		Parallel(200, func(int) {
			for range 10 {
				ctx, cancel := context.WithTimeout(t.Context(), 1900*time.Millisecond)
				err := g.Read(ctx, func(context.Context) error { time.Sleep(50 * time.Millisecond); return nil })
				cancel()
				Equal(t, "refused by the breaker", ReasonOf(err) == scupper.ReasonBreakerOpen, false)
			}
		})
	})
}

func TestTimeoutAppliesOnlyWithoutADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := Must(sqladapter.New(sqladapter.Config{PoolSize: 1}))
		long, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		hang := func(ctx context.Context) error { <-ctx.Done(); return driver.ErrBadConn }
		start := time.Now()
		Equal(t, "timed out", errors.Is(g.Read(t.Context(), hang), context.DeadlineExceeded), true)
		Equal(t, "time taken", time.Since(start), 30*time.Second)
		Equal(t, "timed out", errors.Is(g.Read(long, hang), context.DeadlineExceeded), true)
		Equal(t, "time taken", time.Since(start), time.Hour)
	})
}

func TestAContextThatOutlivesItsCallNeedsAPlace(t *testing.T) {
	g := Must(sqladapter.New(sqladapter.Config{PoolSize: 2}))
	var kept context.Context
	Equal(t, "error", g.Read(t.Context(), func(ctx context.Context) error { kept = context.WithoutCancel(ctx); return nil }), nil)
	Equal(t, "error", g.Read(kept, func(context.Context) error { return nil }), nil)
	Equal(t, "places given", g.Bulkhead().Stats().Admitted, 2)
}

// unansweredTx is a transaction whose connection is lost during the commit.
type unansweredTx struct{}

func (unansweredTx) Commit() error   { return io.ErrUnexpectedEOF }
func (unansweredTx) Rollback() error { return nil }

func TestNoOuterRetrierRepeatsAnUnknownCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, retrier := Must(sqladapter.New(sqladapter.Config{PoolSize: 5})), Must(retry.New(retry.Config{}))
		begin := func(context.Context, any) (unansweredTx, error) { return unansweredTx{}, nil }
		for name, repeat := range map[string]func(context.Context, func(context.Context) error) error{
			"a retrier": func(ctx context.Context, f func(context.Context) error) error { return retrier.Do(ctx, "", f) },
			"a read":    g.Read,
		} {
			runs := 0
			err := repeat(t.Context(), func(context.Context) error {
				return sqladapter.Tx(t.Context(), g, begin, nil, func(context.Context, unansweredTx) error { runs++; return nil })
			})
			Equal(t, "unknown", errors.Is(err, sqladapter.ErrCommitUnknown), true)
			Equal(t, "runs inside "+name, runs, 1)
		}
	})
}

// recalledTx is a transaction whose request is recalled during the commit.
type recalledTx struct {
	unansweredTx
	recall context.CancelCauseFunc
}

func (tx recalledTx) Commit() error {
	tx.recall(&scupper.Rejection{Reason: scupper.ReasonRecalled})
	return context.Canceled
}

func TestAnUnknownCommitIsNoRefusal(t *testing.T) {
	ctx, recall := context.WithCancelCause(t.Context())
	defer recall(nil)
	begin := func(context.Context, any) (recalledTx, error) { return recalledTx{recall: recall}, nil }
	err := sqladapter.Tx(ctx, Must(sqladapter.New(sqladapter.Config{PoolSize: 5})), begin, nil, func(context.Context, recalledTx) error { return nil })
	Equal(t, "unknown", errors.Is(err, sqladapter.ErrCommitUnknown), true)
	Equal(t, "reason", ReasonOf(err), 0)
}
