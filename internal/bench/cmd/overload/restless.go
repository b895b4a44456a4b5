package main

import (
	"math/rand/v2"
	"time"

	"github.com/scupper-go/scupper/internal/load"
)

// restless is a service with no flood, but with traffic that may look like one.
func restless(name, workload string, groups ...load.Group) benchCase {
	rate := 0.0
	for _, group := range groups {
		rate += group.Rate
	}
	return benchCase{
		name: "restless " + name, workload: workload, length: 12 * second, patience: second, rate: rate, peers: []string{"none"},
		groups: func(float64) []load.Group { return groups },
		figures: func(results map[string]load.Samples, _ float64) []figure {
			var all load.Samples
			for _, samples := range results {
				all = append(all, samples...)
			}
			return []figure{{"refused %.2f%%", all.Percent(load.Sample.Refused)}, {"served %.1f%%", all.Percent(load.Sample.Served)}}
		},
	}
}

func restlessCases() []benchCase {
	steady := func(rate float64, takes time.Duration) load.Group {
		return load.Group{Name: "steady", Rate: rate, Request: users.asking("/work", takes)}
	}
	bursts := func(rate float64, size int, takes time.Duration) load.Group {
		group := steady(rate, takes)
		group.Burst = size
		return group
	}
	slow := func(rate float64, change func(r *load.Request, wait time.Duration)) load.Group {
		return load.Group{Name: "slow", Rate: rate, From: 3 * second, Deadline: 10 * second, Request: func(n int) load.Request {
			r := users.asking("/work", 20*ms)(n)
			change(&r, second+rand.N(3*second))
			return r
		}}
	}
	polls := func(path string) load.Group {
		return slow(200, func(r *load.Request, wait time.Duration) { *r = users.asking(path, wait)(0) })
	}

	// The mean is 60% of capacity, and the worst second 1.5 times it.
	loads := []float64{0.4, 0.5, 0.3, 1.5, 0.4, 0.3, 0.6, 1.1, 0.3, 1.2, 0.3, 0.3}
	uneven := steady(750, 20*ms)
	uneven.Shape = func(at time.Duration) float64 { return loads[at/second] / 1.5 }

	return []benchCase{
		restless("CPU, bursts of 25", "cpu", bursts(275, 25, 2*ms)),
		restless("pool, bursts of 40", "pool", bursts(275, 40, 20*ms)),
		restless("long polls", "sleep", steady(200, 2*ms), polls("/poll")),
		restless("long polls, same route", "sleep", steady(200, 2*ms), polls("/work")),
		restless("slow uploads", "transfers", steady(150, 20*ms), slow(150, func(r *load.Request, wait time.Duration) {
			r.Body, r.Dawdle = "form", wait
		})),
		restless("slow readers", "transfers", steady(100, 20*ms), slow(100, func(r *load.Request, wait time.Duration) {
			r.Header, r.Dawdle = append(r.Header, "Download", "yes"), wait
		})),
		restless("logins", "cpu", steady(400, ms), load.Group{Name: "logins", Rate: 1.3, Request: users.asking("/login", 70*ms)}),
		restless("uneven seconds, pool", "pool", uneven),
		restless("uneven seconds, CPU", "cpu", load.Group{Name: "steady", Rate: 750, Shape: uneven.Shape, Request: users.asking("/work", 2*ms)}),
	}
}
