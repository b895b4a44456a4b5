// Package load sends open-loop traffic to a server on loopback.
//
// Requests leave on schedule whether or not earlier ones have been answered, as
// from independent users, and each is timed from when it was due. So a server
// that falls behind cannot slow the load or hide its queue.
package load

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/header"
)

// Plan is one run.
type Plan struct {
	Addr     string        // a loopback address and port
	Length   time.Duration // for which requests are sent
	Deadline time.Duration // after which a client gives up and disconnects
	Groups   []Group
}

// Group is one kind of client. Its requests arrive as a Poisson process.
type Group struct {
	Name        string
	Rate        float64       // requests a second
	From, Until time.Duration // zero Until means the end of the plan

	// Burst is how many requests arrive together. Zero means one.
	Burst int

	// Shape returns the share of Rate, up to 1, that is sent at each time. Nil means all of it.
	Shape func(time.Duration) float64

	// Deadline replaces the plan's, unless it is zero.
	Deadline time.Duration

	// Request returns the group's nth request.
	Request func(n int) Request

	Protocol Protocol
	Retries  int // further attempts after a 503, at once, marked as retries
}

// Request is what one client asks.
type Request struct {
	Method, Path string
	Header       []string // names and values in turn
	Body         string

	// Dawdle is how long the client waits before it sends the body or, with none, reads the response.
	// HTTP/2 clients do not.
	Dawdle time.Duration
}

// maxRequests bounds a run.
const maxRequests = 10_000_000

// Run carries out the plan and returns each group's samples, by name. It stops
// early if ctx ends.
func Run(ctx context.Context, plan Plan) (map[string]Samples, error) {
	if err := checkLoopback(plan.Addr); err != nil {
		return nil, err
	}
	results := map[string]Samples{}
	for i, group := range plan.Groups {
		if !(group.Rate > 0 && group.Rate*plan.Length.Seconds() <= maxRequests) {
			return nil, fmt.Errorf("load: group %q must send 1 to %d requests", group.Name, maxRequests)
		}
		results[group.Name] = group.schedule(plan.Length, uint64(i))
	}
	var running sync.WaitGroup
	start := time.Now()
	for _, group := range plan.Groups {
		running.Go(func() { group.send(ctx, &plan, start, results[group.Name]) })
	}
	running.Wait()
	return results, ctx.Err()
}

func checkLoopback(addr string) error {
	if parsed, err := netip.ParseAddrPort(addr); err != nil || !parsed.Addr().IsLoopback() {
		return fmt.Errorf("load: %q is not a loopback address and port", addr)
	}
	return nil
}

func (g *Group) schedule(length time.Duration, seed uint64) (samples Samples) {
	if g.Until > 0 {
		length = min(length, g.Until)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	burst := max(g.Burst, 1)
	for due := g.From; ; {
		due += time.Duration(random.ExpFloat64() / g.Rate * float64(burst) * float64(time.Second))
		if due >= length {
			return samples
		}
		if g.Shape == nil || random.Float64() < g.Shape(due) {
			samples = append(samples, slices.Repeat(Samples{{Due: due}}, burst)...)
		}
	}
}

func (g *Group) send(ctx context.Context, plan *Plan, start time.Time, samples Samples) {
	client := newClient(plan.Addr, g.Protocol)
	defer client.close()
	var running sync.WaitGroup
	defer running.Wait()

	// Goroutines are reused, since growing a new one's stack costs as much as the
	// request.
	idle := make(chan int)
	defer close(idle)
	for n := 0; n < len(samples) && ctx.Err() == nil; n++ {
		time.Sleep(time.Until(start.Add(samples[n].Due)))
		select {
		case idle <- n:
		default:
			first := n
			running.Go(func() {
				for next, more := first, true; more; next, more = <-idle {
					due := start.Add(samples[next].Due)
					samples[next].Status = g.attempt(client, g.Request(next), due.Add(cmp.Or(g.Deadline, plan.Deadline)))
					samples[next].Latency = time.Since(due)
				}
			})
		}
	}
}

func (g *Group) attempt(c *client, r Request, deadline time.Time) int {
	status := c.do(r, deadline)
	for retry, original := 1, r.Header; retry <= g.Retries && status == 503; retry++ {
		r.Header = slices.Concat(original, []string{header.RetryAttempt, fmt.Sprint(retry)})
		status = c.do(r, deadline)
	}
	return status
}
