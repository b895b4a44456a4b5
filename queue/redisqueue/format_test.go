package redisqueue_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/queue/backend"
)

// The fixture is the DUMP of each key of a queue in format 1, from Redis 7.0. Never
// write it again: it stands for what users have stored.
func TestFormat1Opens(t *testing.T) {
	var dumps map[string][]byte
	Equal(t, "error", json.Unmarshal(Must(os.ReadFile("testdata/format1.json")), &dumps), nil)
	server, ctx := redistest.Start(t), t.Context()
	for key, dump := range dumps {
		Equal(t, "error", server.Do("restore", key, 0, dump).Err(), nil)
	}
	b := open(t, server.Client(), "fixture")
	describe := func(jobs []backend.Job) (text string) {
		for _, job := range jobs {
			text += fmt.Sprintf("%s %s %d %s %q; ", job.ID, job.Owner, job.Attempts, job.Payload, job.LastError)
		}
		return text
	}
	add := func(tenant, token string) backend.Admission {
		return Must(b.Add(ctx, backend.Submission{ID: "new", Tenant: tenant, Token: token, MaxDepth: 9, MaxDead: 9, MaxPerTenant: 3, MaxAge: 1 << 62}))
	}
	Equal(t, "done", Must(b.Find(ctx, "done")).State, backend.StateDone)
	Equal(t, "repeat", add("", "token-waiting").ID, "waiting")
	Equal(t, "tenant", add("tenant", "").Refused, backend.BoundPerTenant)
	Equal(t, "dead", describe(Must(b.Dead(ctx, 0, 9))), `dead owner 1 for-dead "failed"; `)
	Equal(t, "the rest", describe(Must(b.Take(ctx, 9, time.Millisecond, 5))),
		`waiting owner 1 for-waiting ""; running owner 2 for-running "`+backend.WorkerLost+`"; delayed owner 2 for-delayed "failed"; `)
}

// format1 is a queue that commit 0276563 wrote on Redis 7.0, and what its Status said of the jobs.
// Three tenants, one under MaxPerTenant, each have a job that is done, dead, due for a retry,
// delayed for a century, running and waiting. A fourth has 260 waiting. Never write it again.
type format1 struct {
	Dumps map[string][]byte
	Jobs  []struct {
		Work queue.Work
		Job  queue.Job
	}
}

func restoreFormat1(t *testing.T, client redis.UniversalClient) (fixture format1) {
	Equal(t, "error", json.Unmarshal(Must(os.ReadFile("testdata/format1-tenants.json")), &fixture), nil)
	for key, dump := range fixture.Dumps {
		Equal(t, "error", client.Restore(t.Context(), key, 0, string(dump)).Err(), nil)
	}
	return fixture
}

func TestFormat1OfSeveralTenantsOpensWhole(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	fixture, b := restoreFormat1(t, server.Admin), open(t, server.Client(), "tenants")
	q := Must(queue.New(queue.Config{Backend: b}))

	payloads := map[string]string{}
	for _, stored := range fixture.Jobs {
		work, want := stored.Work, stored.Job
		payloads[want.ID] = string(work.Payload)
		Equal(t, "a repeat", Must(q.Enqueue(ctx, work)), want.ID)
		got := Must(q.Status(ctx, work.Key, want.ID))
		got.Created, got.Tenant = got.Created.UTC(), ""
		Equal(t, "job", fmt.Sprint(got), fmt.Sprint(want))
		if want.State != queue.StateDone {
			work.Payload = []byte("another")
			_, err := q.Enqueue(ctx, work)
			Equal(t, "another payload", ReasonOf(err), scupper.ReasonKeyReused)
		}
	}
	Equal(t, "keys left in format 1", len(server.Admin.Keys(ctx, "scupper:1:*").Val()), 0)
	stats := Must(q.Stats(ctx))
	Equal(t, "depth, running and dead", [3]int{stats.Depth, stats.Running, stats.Dead}, [3]int{272, 3, 3})
	for _, letter := range Must(q.DeadLetters(ctx, 0, 9)) {
		Equal(t, "a dead letter's payload", string(letter.Payload), payloads[letter.ID])
		Equal(t, "redriven", Must(q.Redrive(ctx, letter.ID)), 1)
	}

	bulk := 0
	for _, job := range Must(b.TakeFairly(ctx, backend.Request{N: 1000, Lease: time.Millisecond, Attempts: 5})) {
		want, listed := payloads[job.ID]
		if !listed {
			want = strconv.Itoa(bulk)
			bulk++
		}
		Equal(t, "payload", string(job.Payload), want)
		Equal(t, "error", b.Finish(ctx, backend.Ending{ID: job.ID, Delivery: job.Delivery, State: queue.StateDone, MaxDone: 1}), nil)
	}
	Equal(t, "what is left", Must(q.Stats(ctx)), queue.Stats{Depth: 3})
}

func TestFormat1OpensOnAFullServerAndOnACluster(t *testing.T) {
	full := redistest.Start(t)
	for _, client := range []redis.UniversalClient{full.Client(), redistest.StartCluster(t).Client()} {
		restoreFormat1(t, client)
		full.Do("config", "set", "maxmemory", "1")
		b := open(t, client, "tenants")
		Parallel(8, func(int) { Equal(t, "depth", Must(b.Stats(t.Context())).Depth, 272) })
	}
}
