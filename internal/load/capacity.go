package load

import (
	"sync"
	"sync/atomic"
	"time"
)

// Capacity returns the requests a second that a server on loopback completes when
// the given number of callers each ask again as soon as they are answered.
func Capacity(addr string, protocol Protocol, r Request, callers int, length time.Duration) (float64, error) {
	if err := checkLoopback(addr); err != nil {
		return 0, err
	}
	client := newClient(addr, protocol)
	defer client.close()
	var (
		running sync.WaitGroup
		served  atomic.Int64
	)
	from := time.Now().Add(length / 4) // after the callers have spread out
	until := from.Add(length)
	for range callers {
		running.Go(func() {
			for time.Now().Before(until) {
				status := client.do(r, until.Add(time.Second))
				if now := time.Now(); status == 200 && now.After(from) && now.Before(until) {
					served.Add(1)
				}
			}
		})
	}
	running.Wait()
	return float64(served.Load()) / length.Seconds(), nil
}
