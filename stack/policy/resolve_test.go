package policy

import (
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

func TestRoutesInheritAndTurnOff(t *testing.T) {
	r := Must(parse(`
{clients: direct, limit: 1/s, user_limit: 1/s, timeout: 2s, priority: low, concurrency: 5, stale: user, shadow: on, routes: {
  /same: {},
  /stream: {stream: true},
  /off: {limit: unlimited, user_limit: off, timeout: off, priority: normal, concurrency: off, stale: off, shadow: false}}}`)).Resolve()
	limit := ratelimit.Limit{Count: 1, Per: time.Second}
	want := Settings{Limit: limit, UserLimit: limit, Timeout: 2 * time.Second, Priority: scupper.PriorityLow, Concurrency: 5, Stale: StaleUser, Shadow: true}
	Equal(t, "the service", r.Service, want)
	Equal(t, "an empty route", r.Routes["/same"], want)
	want.Stream, want.Timeout, want.Stale = true, 0, StaleOff
	Equal(t, "a stream", r.Routes["/stream"], want)
	Equal(t, "all off", r.Routes["/off"], Settings{Stale: StaleOff, OwnLimit: true, OwnUserLimit: true, OwnConcurrency: true})
}

func TestHostsInheritFromTheDefault(t *testing.T) {
	r := Must(parse(`hosts:
  Default: {timeout: 2s, concurrency: 100, breaker: off}
  a.io: {timeout: off, attempts: off, concurrency: off}
  a.io:8080: {breaker: on}
  "[::1]": {attempts: 2}`)).Resolve()
	for host, want := range map[string]HostSettings{
		"b.io":      {2 * time.Second, 3, 100, false, false},
		"A.io.:443": {0, 1, 0, false, false},
		"a.io:8080": {2 * time.Second, 3, 100, true, false},
		"[::1]:80":  {2 * time.Second, 2, 100, false, false},
	} {
		Equal(t, host, r.Hosts[r.Host(host)], want)
	}
}

func TestPlansAreFoundInAnyCase(t *testing.T) {
	r := (&Policy{Plans: map[string]Plan{"Pro": {Priority: scupper.PriorityHigh}}}).Resolve()
	Equal(t, "priority", r.Plan(" PRO").Priority, scupper.PriorityHigh)
	Equal(t, "an unknown plan", r.Plan("free"), Plan{})
}
