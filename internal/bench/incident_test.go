package bench

import (
	"bufio"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/load"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
)

// The incident's timeline.
const (
	floodBegins     = 4 * time.Second
	redisFreezes    = 7 * time.Second
	redisThaws      = redisFreezes + 800*time.Millisecond // before the sentinel acts
	redisDies       = 10 * time.Second                    // and fails over
	databaseStalls  = 15 * time.Second
	databaseResumes = 17 * time.Second
	replicaLeaves   = 20 * time.Second
	replicaReturns  = 22 * time.Second
	floodEnds       = 26 * time.Second
	incidentEnds    = 30 * time.Second
)

// patience is how long clients wait, which is the shop's longest deadline.
const patience = 3 * time.Second

// Two pools of 5 connections can run so many searches of 40 ms a second, or orders of 5 ms.
const searchCapacity, checkoutCapacity = 250, 2000

func BenchmarkIncident(b *testing.B) {
	for _, target := range []string{"search", "checkout"} {
		for _, guards := range []string{"scupper", "peers", "none"} {
			b.Run(target+"/"+guards, func(b *testing.B) {
				results, unhinted := playIncident(b, target, guards)
				reportIncident(b, results)
				b.ReportMetric(float64(unhinted), "refusals-without-Retry-After")
			})
		}
	}
}

// playIncident floods the route named by target.
func playIncident(b *testing.B, target, guards string) (results map[string]load.Samples, unhinted int) {
	database, conn := startPostgres(b)
	redis := redistest.StartSentinel(b)
	master, sentinel := redis.Options()
	start := func(addr string) (stop func()) {
		cmd := child("replica", guards, addr, database, master, sentinel)
		input, output := Must(cmd.StdinPipe()), bufio.NewReader(Must(cmd.StdoutPipe()))
		Equal(b, "error", cmd.Start(), nil)
		Must(output.ReadString('\n'))
		return func() {
			var n int
			_ = input.Close()
			Must(fmt.Fscan(output, &n))
			Equal(b, "error", cmd.Wait(), nil)
			unhinted += n
		}
	}
	addrs := [2]string{"127.0.0.1:" + strconv.Itoa(FreePort(b)), "127.0.0.1:" + strconv.Itoa(FreePort(b))}
	stopFirst, stopSecond := start(addrs[0]), start(addrs[1])

	// As behind a load balancer that heeds readiness, the first takes the second's
	// share while that restarts.
	groups := [2][]load.Group{
		slices.Concat(traffic(target, 0, 0, incidentEnds), traffic(target, 1, replicaLeaves, replicaReturns)),
		slices.Concat(traffic(target, 1, 0, replicaLeaves), traffic(target, 1, replicaReturns, incidentEnds)),
	}
	var parts [2]map[string]load.Samples
	var running sync.WaitGroup
	began := time.Now()
	for i := range parts {
		running.Go(func() {
			parts[i] = Must(load.Run(b.Context(), load.Plan{Addr: addrs[i], Length: incidentEnds, Deadline: patience, Groups: groups[i]}))
		})
	}
	at := func(when time.Duration, do func()) { time.Sleep(time.Until(began.Add(when))); do() }
	at(redisFreezes, redis.Master.Freeze)
	at(redisThaws, redis.Master.Thaw)
	at(redisDies, redis.Master.Kill)
	at(databaseStalls, func() { Must(conn.Exec(b.Context(), "begin; lock table products")) })
	at(databaseResumes, func() { Must(conn.Exec(b.Context(), "commit")) })
	at(replicaLeaves, func() { stopSecond(); stopSecond = start(addrs[1]) })
	running.Wait()
	stopFirst()
	stopSecond()

	results = map[string]load.Samples{}
	for _, part := range parts {
		for name, samples := range part {
			kind := name[:len(name)-len(" 00")]
			results[kind] = append(results[kind], samples...)
		}
	}
	return results, unhinted
}

// traffic is one replica's half of it, for a time.
func traffic(target string, half int, from, until time.Duration) []load.Group {
	group := func(kind string, rate float64, request func(n int) load.Request) load.Group {
		return load.Group{Name: fmt.Sprintf("%s %02.0f", kind, from.Seconds()), Rate: rate, From: from, Until: until, Request: request}
	}
	address := func(network, n int) string { return fmt.Sprintf("10.%d.%d.%d", network, n/250, n%250) }
	user := func(n int) int { return (n+int(from/time.Second)*37)%100*2 + half }
	flood := group("flood", 10*searchCapacity/2, func(n int) load.Request {
		return load.Request{Method: "GET", Path: fmt.Sprint("/search?q=", half, "-", from, "-", n), Header: []string{"X-Real-IP", address(1, n%1000)}}
	})
	checkout := func(account, from string) load.Request {
		token := service.Token(shopSecret, account)
		return load.Request{Method: "POST", Path: "/checkout", Body: `{"product":1}`, Header: []string{"X-Real-IP", from, "Authorization", "Bearer " + token}}
	}
	if target == "checkout" { // with accounts of their own, and so many that no rate limit applies
		flood = group("flood", 2*checkoutCapacity/2, func(n int) load.Request {
			return checkout(fmt.Sprint("bot-", half, "-", from, "-", n), address(1+half, n%60_000))
		})
	}
	flood.From, flood.Until = max(from, floodBegins), min(until, floodEnds)
	return []load.Group{
		flood,
		group("reads", 100, func(n int) load.Request {
			return load.Request{Method: "GET", Path: "/products/" + strconv.Itoa(1+n%6), Header: []string{"X-Real-IP", address(0, user(n))}}
		}),
		group("searches", 10, func(n int) load.Request {
			return load.Request{Method: "GET", Path: fmt.Sprint("/search?q=rope-", half, "-", from, "-", n), Header: []string{"X-Real-IP", address(0, user(n))}}
		}),
		group("checkouts", 25, func(n int) load.Request { return checkout(strconv.Itoa(user(n)), address(0, user(n))) }),
	}
}

func reportIncident(b *testing.B, results map[string]load.Samples) {
	milliseconds := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	missedStall := func(s load.Sample) bool {
		return s.Due < databaseStalls-100*time.Millisecond || s.Due > databaseResumes
	}
	checkouts := results["checkouts"].Between(floodBegins, floodEnds).Where(missedStall)
	b.ReportMetric(results["searches"].Between(floodBegins, floodEnds).Where(missedStall).Percent(load.Sample.Served), "%-searches")
	b.ReportMetric(checkouts.Percent(load.Sample.Served), "%-checkouts")
	b.ReportMetric(milliseconds(checkouts.Quantile(0.99)), "ms-checkout-p99")
	unloaded := results["checkouts"].Between(time.Second, floodBegins).Quantile(0.99)
	b.ReportMetric(milliseconds(unloaded), "ms-unloaded-p99")
	prompt := func(s load.Sample) bool { return s.Served() && s.Latency <= 2*unloaded+25*time.Millisecond }
	b.ReportMetric(checkouts.Percent(prompt), "%-checkouts-prompt")
	b.ReportMetric(results["reads"].Between(floodBegins, floodEnds).Percent(load.Sample.Served), "%-reads")

	all := slices.Concat(results["flood"], results["reads"], results["searches"], results["checkouts"])
	b.ReportMetric(all.Percent(func(s load.Sample) bool { return !s.Served() && !s.Refused() }), "%-neither-served-nor-refused")
	trouble := append(all.Where(func(s load.Sample) bool { return !s.Served() || s.Latency > 100*time.Millisecond }), load.Sample{Due: floodEnds})
	last := slices.MaxFunc(trouble, func(a, b load.Sample) int { return cmp.Compare(a.Due, b.Due) })
	b.ReportMetric(milliseconds(last.Due-floodEnds), "ms-to-recover")
	b.ReportMetric(0, "ns/op")
	for second := time.Duration(0); testing.Verbose() && second < incidentEnds; second += time.Second {
		line := second.String()
		for _, kind := range []string{"checkouts", "reads", "searches", "flood"} {
			samples := results[kind].Between(second, second+time.Second)
			line += fmt.Sprintf("\t%s %3.0f%% served, %3.0f%% refused, p99 %3.0f ms", kind, samples.Percent(load.Sample.Served), samples.Percent(load.Sample.Refused), milliseconds(samples.Quantile(0.99)))
		}
		samples := checkouts.Between(second, second+time.Second)
		b.Logf("%s\t%d checkouts not prompt", line, len(samples)-len(samples.Where(prompt)))
	}
}
