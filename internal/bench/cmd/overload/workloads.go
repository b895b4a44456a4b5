package main

import (
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const ms = time.Millisecond

// cpu is the loop iterations in a millisecond. Work is counted, not timed, so that
// a handler that is preempted still has all of it to do.
type cpu int

var spun atomic.Uint64

func (c cpu) burn(d time.Duration) {
	x := uint64(1)
	for range int(float64(c) * float64(d) / float64(ms)) {
		x = x*6364136223846793005 + 1442695040888963407
		x ^= x >> 29
	}
	spun.Store(x)
}

func calibrate() int {
	const spins = 20_000_000
	best := time.Hour
	for range 5 {
		began := time.Now()
		cpu(spins).burn(ms)
		best = min(best, time.Since(began))
	}
	return int(spins * ms / best)
}

// pool is 10 connections. As with database/sql, a waiter
// leaves when its client does.
type pool chan struct{}

func (p pool) query(r *http.Request) {
	select {
	case p <- struct{}{}:
		time.Sleep(takes(r))
		<-p
	case <-r.Context().Done():
	}
}

// takes returns what a request costs. A header gives it, so no guard can tell.
func takes(r *http.Request) time.Duration {
	if d, err := time.ParseDuration(r.Header.Get("Takes")); err == nil {
		return d
	}
	return 20 * ms
}

type tree struct{ left, right *tree }

func grow(depth int) *tree {
	if depth == 0 {
		return nil
	}
	return &tree{grow(depth - 1), grow(depth - 1)}
}

var garbage atomic.Pointer[[]byte]

func newWorkload(name string, c cpu) (http.Handler, error) {
	db, began := make(pool, 10), time.Now()
	var work func(*http.Request)
	switch name {
	case "cpu-0.2ms", "cpu-2ms", "cpu-30ms":
		d, _ := time.ParseDuration(name[len("cpu-"):])
		work = func(*http.Request) { c.burn(d) }
	case "cpu":
		work = func(r *http.Request) { c.burn(takes(r)) }
	case "sleep":
		work = func(r *http.Request) { time.Sleep(takes(r)) }
	case "thrashing":
		work = new(thrashing).query
	case "two-pools":
		other := make(pool, 10)
		work = func(r *http.Request) {
			if r.URL.Path == "/other" {
				other.query(r)
			} else {
				db.query(r)
			}
		}
	case "flushing":
		return flushing(db), nil
	case "chunked-upstream":
		return proxyTo(flushing(db)), nil
	case "transfers":
		return transfers(db), nil
	case "pocketbase":
		return newPocketBase()
	case "pool":
		work = func(r *http.Request) { db.query(r) }
	case "mixed":
		work = func(r *http.Request) { c.burn(ms); db.query(r) }
	case "fan-out":
		work = func(*http.Request) {
			var parts sync.WaitGroup
			for range 200 {
				parts.Go(func() { c.burn(10 * time.Microsecond) })
			}
			parts.Wait()
		}
	case "gc-heavy": // 1 MB a request, beside 64 MB of live pointers
		live := grow(22)
		work = func(*http.Request) {
			for range 256 {
				garbage.Store(new(make([]byte, 4096)))
			}
			c.burn(ms)
			runtime.KeepAlive(live)
		}
	case "busy-neighbour":
		go func() {
			for {
				c.burn(time.Second)
			}
		}()
		work = func(*http.Request) { c.burn(2 * ms) }
	case "slow-io":
		work = func(*http.Request) { time.Sleep(300 * ms) }
	case "creeping-io": // from 20 to 300 ms in 3 s
		work = func(*http.Request) {
			time.Sleep(20*ms + min(max(time.Since(began)-2*time.Second, 0), 3*time.Second)*28/300)
		}
	default:
		return nil, fmt.Errorf("no workload is named %q", name)
	}
	return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/quick" {
			c.burn(ms / 2)
		} else {
			work(r)
		}
	}), nil
}
