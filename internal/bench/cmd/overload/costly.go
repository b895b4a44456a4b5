package main

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/scupper-go/scupper/internal/load"
)

// Users have the service to themselves for the lead, and then a flood lasts for the rest.
const (
	lead, costlyLength = 5 * second, 15 * second
	restartTime        = lead + 5*second
)

// A crowd is some clients, who ask in no order.
type crowd struct {
	name string
	size int
}

func (c crowd) asking(path string, takes time.Duration) func(int) load.Request {
	return func(int) load.Request {
		return load.Request{Method: "GET", Path: path, Header: []string{"Client", c.name + strconv.Itoa(rand.IntN(c.size)), "Takes", takes.String()}}
	}
}

// introduced has each client ask once, in turn, before the flood.
func (c crowd) introduced(request func(int) load.Request) load.Group {
	const length = lead - 2*second
	return load.Group{Name: "browsing " + c.name, Rate: 1.1*float64(c.size)/length.Seconds() + 10, Until: length, Request: func(n int) load.Request {
		r := request(n)
		r.Header[1] = c.name + strconv.Itoa(n%c.size)
		return r
	}}
}

var users = crowd{"user", 100}

// work is a group's requests and what each takes.
type work struct {
	crowd
	path  string
	rate  float64
	takes time.Duration
}

// costly floods a workload with places for so many requests at once, while users go on using it.
func costly(name, workload string, places float64, good, flood work, extra ...load.Group) benchCase {
	return benchCase{
		name: "costly " + name, workload: workload, length: lead + costlyLength, patience: second, rate: places / flood.takes.Seconds(),
		groups: func(float64) []load.Group {
			return append([]load.Group{
				{Name: "users", Rate: good.rate, Request: good.asking(good.path, good.takes)},
				good.introduced(good.asking(good.path, good.takes)),
				{Name: "flood", Rate: flood.rate, From: lead, Request: flood.asking(flood.path, flood.takes)},
			}, extra...)
		},
		figures: func(results map[string]load.Samples, _ float64) []figure {
			during := results["users"].Between(lead, lead+costlyLength)
			done := busy(during, good.takes) + busy(results["flood"], flood.takes)
			return []figure{{"users %.1f%%", during.Percent(load.Sample.Served)}, {"goodput %.0f%%", done / places}}
		},
	}
}

// busy returns the percentage of one place that went to the samples served during a flood.
func busy(samples load.Samples, takes time.Duration) float64 {
	return 100 * float64(len(samples.Where(load.Sample.Served))) * takes.Seconds() / costlyLength.Seconds()
}

// also adds a figure to a case.
func (c benchCase) also(format string, value func(map[string]load.Samples) float64) benchCase {
	figures := c.figures
	c.figures = func(results map[string]load.Samples, capacity float64) []figure {
		return append(figures(results, capacity), figure{format, value(results)})
	}
	return c
}

func usersFrom(from time.Duration) func(map[string]load.Samples) float64 {
	return func(results map[string]load.Samples) float64 {
		return results["users"].Between(from, lead+costlyLength).Percent(load.Sample.Served)
	}
}

func costlyCases() []benchCase {
	bots, strangers := crowd{"bot", 500}, crowd{"stranger", 100_000}
	reading, searching := work{users, "/work", 200, 2 * ms}, work{users, "/work", 100, 20 * ms}
	elsewhere, disguised, uniform := work{bots, "/search", 250, 200 * ms}, work{bots, "/work", 250, 200 * ms}, work{bots, "/work", 2500, 20 * ms}
	browsing := bots.introduced(bots.asking("/work", 2*ms))

	restarts := costly("strangers, new replica", "pool", 10, searching, work{strangers, "/work", 5000, 20 * ms})
	restarts.guard = "scupper-restarts"
	other := load.Group{Name: "other", Rate: 250, From: lead, Request: bots.asking("/other", 200*ms)}
	return []benchCase{
		costly("another route", "pool", 10, reading, elsewhere),
		costly("another route, warmed up", "pool", 10, reading, elsewhere, browsing),
		costly("same route", "pool", 10, reading, disguised),
		costly("same route, warmed up", "pool", 10, reading, disguised, browsing).also("%.1f%% after 10 s", usersFrom(lead+10*second)),
		costly("one key, CPU", "cpu", 1, work{users, "/work", 100, ms}, work{crowd{"bot", 1}, "/report", 15, 300 * ms}),
		costly("strangers", "pool", 10, searching, work{strangers, "/work", 5000, 20 * ms}),
		restarts.also("%.1f%% from its start", usersFrom(restartTime)),
		costly("flushing", "flushing", 10, searching, uniform),
		costly("chunked upstream", "chunked-upstream", 10, searching, uniform),
		costly("thrashing", "thrashing", 10, searching, uniform),
		costly("two pools", "two-pools", 10, searching, uniform, other).also("%.0f%% on the slower", func(results map[string]load.Samples) float64 {
			return busy(results["other"], 200*ms) / 10
		}),
	}
}
