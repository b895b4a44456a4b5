package shed_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

// idleDriver gives database/sql connections that can only be held.
type idleDriver struct{ driver.Conn }

func (d idleDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d idleDriver) Open(string) (driver.Conn, error)             { return nil, errors.ErrUnsupported }
func (d idleDriver) Driver() driver.Driver                        { return d }
func (d idleDriver) Close() error                                 { return nil }

func TestPoolWaitSeesWaitsThatHaveNotEnded(t *testing.T) {
	const length = 3 * time.Second
	for name, c := range map[string]struct {
		rate   float64
		holds  time.Duration
		within time.Duration // zero for never
	}{
		"a hung pool":  {100, time.Hour, 400 * ms},
		"ten times":    {5000, 20 * ms, 300 * ms},
		"twice":        {1000, 20 * ms, 300 * ms},
		"a busy pool":  {350, 20 * ms, 0},
		"a quiet pool": {20, 20 * ms, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			db := sql.OpenDB(idleDriver{})
			defer db.Close()
			db.SetMaxOpenConns(10)
			ctx, stop := context.WithTimeout(t.Context(), length)
			var running sync.WaitGroup
			running.Go(func() {
				for random := rand.New(rand.NewPCG(1, 2)); ctx.Err() == nil; time.Sleep(time.Duration(random.ExpFloat64() / c.rate * 1e9)) {
					running.Go(func() {
						if conn, err := db.Conn(ctx); err == nil {
							select {
							case <-time.After(c.holds):
							case <-ctx.Done():
							}
							_ = conn.Close()
						}
					})
				}
			})
			signal, fired := shed.PoolWait(db.Stats, 50*ms), time.Duration(0)
			for at := 100 * ms; at < length && fired == 0; at += 100 * ms {
				time.Sleep(100 * ms)
				if signal() {
					fired = at
				}
			}
			Equal(t, name+": fired", fired != 0, c.within != 0)
			Equal(t, name+": in time", fired <= c.within, true)
			stop()
			running.Wait()
		})
	}
}
