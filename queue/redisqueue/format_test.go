package redisqueue_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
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
