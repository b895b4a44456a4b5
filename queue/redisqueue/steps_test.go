package redisqueue_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/queue/backend"
)

// scripts returns how many scripts f runs. Each reads the clock once.
func scripts(server *redistest.Server, f func()) int {
	before := server.Calls("time")
	f()
	return server.Calls("time") - before
}

func TestNoScriptHandlesTwoOfTheLargestPayloads(t *testing.T) {
	const n, size = 12, 1 << 20
	server, ctx := redistest.Start(t), t.Context()
	b := open(t, server.Client(), "q")
	var ids []string
	for i := range n {
		ids = append(ids, Must(b.Add(ctx, submission(strconv.Itoa(i), "t", size))).ID)
	}
	for _, id := range ids {
		jobs := Must(b.Take(ctx, n, time.Hour, 1))
		if len(jobs) != 1 || jobs[0].ID != id {
			t.Fatalf("took %d jobs, want only job %s", len(jobs), id)
		}
		Equal(t, "error", b.Finish(ctx, backend.Ending{ID: id, Delivery: 1, State: queue.StateDead}), nil)
	}
	Equal(t, "scripts to list", scripts(server, func() {
		for i, letter := range Must(b.Dead(ctx, 0, n)) {
			Equal(t, "ID", letter.ID, ids[i])
			Equal(t, "payload", len(letter.Payload), size)
		}
	}), n)
	Equal(t, "scripts to redrive, which reads no payload", scripts(server, func() { Equal(t, "redriven", Must(b.Redrive(ctx, ids[:4], n)), 4) }), 1)
	Equal(t, "scripts to purge", scripts(server, func() { Equal(t, "purged", Must(b.Purge(ctx, ids)), n-4) }), n-4)
}

func TestManyDeadLettersAndLostTenantsAreHandledInSteps(t *testing.T) {
	const n, steps = 600, 3
	server, ctx := redistest.Start(t), t.Context()
	b := open(t, server.Client(), "q")
	ids := submit(t, b, n, 0, strconv.Itoa)
	for range steps {
		jobs := Must(b.Take(ctx, n/steps, time.Hour, 1))
		Parallel(len(jobs), func(i int) {
			Equal(t, "error", b.Finish(ctx, backend.Ending{ID: jobs[i].ID, Delivery: 1, State: queue.StateDead}), nil)
		})
	}
	Equal(t, "scripts to list", scripts(server, func() { Equal(t, "listed", len(Must(b.Dead(ctx, 0, n))), n) }), steps)
	Equal(t, "scripts to redrive", scripts(server, func() { Equal(t, "redriven", Must(b.Redrive(ctx, ids, n)), n) }), steps)

	server.Do("del", "scupper:2:q:{q}:jobs")
	Equal(t, "scripts to repair", scripts(server, func() { Equal(t, "counts", Must(b.Stats(ctx)), backend.Stats{}) }), steps)
	Equal(t, "lanes left", len(server.Admin.Keys(ctx, "*:ready:*").Val()), 0)
}

func TestLargePayloadsOfFormat1AreMovedInSteps(t *testing.T) {
	server, ctx := redistest.Start(t), t.Context()
	restoreFormat1(t, server.Admin)
	const former = "scupper:1:q:{tenants}:"
	letters := server.Admin.ZRange(ctx, former+"dead", 0, -1).Val()
	for _, id := range letters { // they are moved last
		server.Do("hset", former+"jobs", "p"+id, make([]byte, 1<<20))
	}
	b := open(t, server.Client(), "tenants")
	Equal(t, "scripts", scripts(server, func() { Equal(t, "dead letters", Must(b.Stats(ctx)).Dead, 3) }), 1+len(letters))
	Equal(t, "keys left in format 1", len(server.Admin.Keys(ctx, former+"*").Val()), 0)
	for _, letter := range Must(b.Dead(ctx, 0, 9)) {
		Equal(t, "payload", len(letter.Payload), 1<<20)
	}
}
