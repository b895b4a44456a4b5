package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/scupper-go/scupper/internal/load"
)

const (
	second   = time.Second
	deadline = 500 * ms

	// A flood lasts this long, and its first second is left out.
	floodLength = 4 * second
)

// A benchCase is traffic for a workload, and what to make of the results.
type benchCase struct {
	name, workload string
	peers          []string
	twoCores       bool
	protocol       load.Protocol
	length         time.Duration
	patience       time.Duration // zero means deadline
	memory         bool          // report the server's peak
	guard          string        // zero means "scupper"

	// capacityOf is the workload whose capacity counts, if not this one; rate is
	// used in place of a capacity where there is none.
	capacityOf string
	rate       float64

	groups  func(capacity float64) []load.Group
	figures func(results map[string]load.Samples, capacity float64) []figure
}

func (c *benchCase) run(guard string, spins int) ([]figure, error) {
	capacity, err := c.capacity(spins)
	if err != nil {
		return nil, err
	}
	running, err := server{c.workload, guard, spins, c.twoCores}.start()
	if err != nil {
		return nil, err
	}
	plan := load.Plan{Addr: running.addr, Length: cmp.Or(c.length, floodLength), Deadline: cmp.Or(c.patience, deadline), Groups: c.groups(capacity)}
	results, err := load.Run(context.Background(), plan)
	peak := running.stop()
	switch {
	case err != nil:
		return nil, err
	case c.memory:
		return append(c.figures(results, capacity), figure{"%.0f MB", peak / 1e6}), nil
	}
	return append(c.figures(results, capacity), figure{"of %.0f/s", capacity}), nil
}

// capacity measures the workload with no guard, just before each run.
func (c *benchCase) capacity(spins int) (float64, error) {
	if c.rate > 0 {
		return c.rate, nil
	}
	running, err := server{cmp.Or(c.capacityOf, c.workload), "none", spins, c.twoCores}.start()
	if err != nil {
		return 0, err
	}
	defer running.stop()
	callers := 24
	if c.workload == "cpu-30ms" { // more would finish in waves
		callers = 2
	}
	return load.Capacity(running.addr, c.protocol, request("/work", 1)(0), callers, second)
}

// request returns requests from so many clients in turn, or if zero from a new
// client each time.
func request(path string, clients int, header ...string) func(int) load.Request {
	return func(n int) load.Request {
		if clients > 0 {
			n = n%clients + 1_000_000_000*clients
		}
		return load.Request{Method: "GET", Path: path, Header: append([]string{"Client", strconv.Itoa(n)}, header...)}
	}
}

func goodput(samples load.Samples, from time.Duration, capacity float64) figure {
	served := samples.Between(from+second, from+floodLength).Where(load.Sample.Served)
	return figure{"goodput %.0f%%", 100 * float64(len(served)) / (floodLength - second).Seconds() / capacity}
}

func flood(workload string, times float64, peers ...string) benchCase {
	return benchCase{
		name: fmt.Sprintf("%s %vx", workload, times), workload: workload, peers: peers,
		groups: func(capacity float64) []load.Group {
			return []load.Group{{Name: "flood", Rate: times * capacity, Request: request("/work", 1)}}
		},
		figures: func(results map[string]load.Samples, capacity float64) []figure {
			p99 := results["flood"].Between(second, floodLength).Quantile(0.99)
			return []figure{goodput(results["flood"], 0, capacity), {"p99 %.0f ms", p99.Seconds() * 1000}}
		},
	}
}

// variant is the 2 ms flood at 5x, sent another way.
func variant(name string, twoCores bool, protocol load.Protocol, retries int) benchCase {
	c := flood("cpu-2ms", 5)
	groups := c.groups
	c.name, c.twoCores, c.protocol = c.name+" "+name, twoCores, protocol
	c.groups = func(capacity float64) []load.Group {
		all := groups(capacity)
		all[0].Protocol, all[0].Retries = protocol, retries
		return all
	}
	return c
}

// bystanders are there before a flood at 5x, and should be served through it.
func bystanders(name, workload string, good load.Group, floodKeys int) benchCase {
	const lead = 3 * second
	good.Name = "good"
	return benchCase{
		name: workload + " " + name, workload: workload, length: lead + floodLength,
		groups: func(capacity float64) []load.Group {
			return []load.Group{good, {Name: "flood", Rate: 5 * capacity, From: lead, Request: request("/work", floodKeys)}}
		},
		figures: func(results map[string]load.Samples, _ float64) []figure {
			return []figure{
				{"served %.1f%%", results["good"].Between(lead+second, lead+floodLength).Percent(load.Sample.Served)},
				{"%.1f%% with the first second", results["good"].Between(lead, lead+floodLength).Percent(load.Sample.Served)},
			}
		},
	}
}

// healthy is 70% of capacity, or of rate, from a cold start and with nothing left out.
func healthy(name, workload string, rate float64, paths []string, peers ...string) benchCase {
	return benchCase{
		name: "healthy " + name, workload: workload, rate: rate, peers: peers, length: 6 * second,
		groups: func(capacity float64) []load.Group {
			return []load.Group{{Name: "all", Rate: 0.7 * capacity, Request: func(n int) load.Request { return request(paths[n%len(paths)], 100)(n) }}}
		},
		figures: func(results map[string]load.Samples, _ float64) []figure {
			return []figure{{"refused %.2f%%", results["all"].Percent(load.Sample.Refused)}, {"served %.1f%%", results["all"].Percent(load.Sample.Served)}}
		},
	}
}

// pulse is half of capacity, with a flood from the first second to the third.
func pulse(workload string, times float64) benchCase {
	const from, until = second, 3 * second
	return benchCase{
		name: fmt.Sprintf("%s pulse %vx", workload, times), workload: workload,
		groups: func(capacity float64) []load.Group {
			return []load.Group{
				{Name: "steady", Rate: capacity / 2, Request: request("/work", 1)},
				{Name: "flood", Rate: (times - 0.5) * capacity, From: from, Until: until, Request: request("/work", 1)},
			}
		},
		figures: func(results map[string]load.Samples, _ float64) []figure {
			first, last := time.Hour, until
			for _, s := range append(results["steady"], results["flood"]...) {
				if s.Refused() {
					first = min(first, s.Due+s.Latency)
				}
				if !s.Served() {
					last = max(last, s.Due)
				}
			}
			return []figure{{"first refusal %.0f ms", (first - from).Seconds() * 1000}, {"recovery %.0f ms", (last - until).Seconds() * 1000}}
		},
	}
}

func cases() []benchCase {
	all := []benchCase{
		flood("cpu-2ms", 2), flood("cpu-2ms", 5, allPeers...), flood("cpu-2ms", 10),
		flood("cpu-0.2ms", 2), flood("cpu-0.2ms", 5), flood("cpu-30ms", 2), flood("cpu-30ms", 10),
		flood("pool", 2), flood("pool", 5, allPeers...), flood("pool", 10), flood("mixed", 2), flood("mixed", 10),
		variant("new connections", false, load.NewConnection, 0), variant("two cores", true, load.KeepAlive, 0),
		variant("HTTP/2", false, load.HTTP2, 0), variant("2 retries", false, load.KeepAlive, 2),
	}
	light := load.Group{Rate: 140, Request: request("/work", 100)}
	for _, workload := range []string{"cpu-2ms", "pool"} {
		all = append(all,
			bystanders("critical", workload, load.Group{Rate: 50, Request: request("/work", 1, "Critical", "yes")}, 1000),
			bystanders("4 heavy clients", workload, light, 4), bystanders("rotating keys", workload, light, 0),
			pulse(workload, 2), pulse(workload, 10))
	}
	one, slowRate := []string{"/work"}, 667/0.7
	neighbour := healthy("busy neighbour", "busy-neighbour", 0, one)
	neighbour.capacityOf = "cpu-2ms"
	all = append(all,
		bystanders("another route", "pool", load.Group{Rate: 200, Request: request("/quick", 1)}, 1000),
		healthy("cpu-2ms", "cpu-2ms", 0, one), healthy("pool", "pool", 0, one),
		healthy("fan-out", "fan-out", 0, one), healthy("gc-heavy", "gc-heavy", 0, one),
		healthy("300 ms I/O", "slow-io", slowRate, one, "failsafe-go"),
		healthy("mixed routes", "slow-io", slowRate, []string{"/work", "/quick"}, "failsafe-go"),
		neighbour, healthy("creeping I/O", "creeping-io", slowRate, one))
	return slices.Concat(all, costlyCases(), restlessCases(), pocketBaseCases())
}
