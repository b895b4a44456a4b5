package shed

import (
	"database/sql"
	"sync"
	"time"
)

// PoolWait signals while calls are waiting longer than maxWait for a database
// connection. Pass it db.Stats.
func PoolWait(stats func() sql.DBStats, maxWait time.Duration) Signal {
	var mu sync.Mutex
	watch := poolWatch{maxWait: maxWait, last: stats(), read: time.Now()}
	return func() bool {
		mu.Lock()
		defer mu.Unlock()
		return watch.overloaded(time.Now(), stats())
	}
}

// poolWatch follows a pool's figures. database/sql counts a wait when it begins, but adds its duration
// only when it ends. So the mean of the two is far too low while a line is growing, and zero if the pool hangs.
type poolWatch struct {
	maxWait time.Duration
	last    sql.DBStats
	read    time.Time
	mean    time.Duration // between the last two readings

	stuckSince time.Time // a wait had begun by then, and none has ended since
	rises      int       // of the mean, in a row, as in a line that grows steadily
	risesSince time.Time
}

func (p *poolWatch) overloaded(now time.Time, stats sql.DBStats) bool {
	began, waited := stats.WaitCount-p.last.WaitCount, stats.WaitDuration-p.last.WaitDuration
	mean := waited / time.Duration(max(began, 1))
	full := stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections

	if !full || waited > 0 {
		p.stuckSince = time.Time{}
	} else if began > 0 && p.stuckSince.IsZero() {
		p.stuckSince = now
	}
	longLine := waited > time.Duration(stats.MaxOpenConnections)*now.Sub(p.read)
	if full && longLine && p.mean > 0 && mean > p.mean+p.mean/time.Duration(p.rises+2) {
		p.rises++
	} else {
		p.rises, p.risesSince = 0, p.read
	}
	p.last, p.read, p.mean = stats, now, mean

	stuck := !p.stuckSince.IsZero() && now.Sub(p.stuckSince) > p.maxWait
	growing := p.rises > 0 && now.Sub(p.risesSince) > 3*p.maxWait
	return began > 0 && mean > p.maxWait || stuck || growing
}
