package admin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/admin"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

// replica is a console and one guard of each kind that it can change.
type replica struct {
	t       *testing.T
	console *admin.Console
	limiter *ratelimit.Limiter
	circuit *breaker.Breaker
	ladder  *degrade.Ladder
	jobs    *queue.Queue
	log     Log
}

func newReplica(t *testing.T, shared store.Switches) *replica {
	r := &replica{t: t}
	r.console = Must(admin.New(admin.Config{
		Store: shared, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
		Authorize: func(r *http.Request) (string, bool) { return "on-call", r.Header.Get("X-Stranger") == "" },
	}))
	t.Cleanup(func() { _ = r.console.Close() })
	options := scupper.Options{Observer: r.console}
	r.limiter = Must(ratelimit.New(ratelimit.Config{Name: "api", Options: options, Rules: []ratelimit.Rule{{Name: "all", Limit: ratelimit.Limit{Count: 1, Per: 24 * time.Hour}}}}))
	r.circuit = Must(breaker.New(breaker.Config{Options: options}))
	r.ladder = Must(degrade.New(degrade.Config{Name: "shop", Store: shared}))
	r.jobs = Must(queue.New(queue.Config{Backend: queue.NewMemory(), Attempts: 1, Options: scupper.Options{Observer: r.console}}))
	Equal(t, "error", errors.Join(r.console.Add(r.limiter, r.circuit, r.ladder), r.console.AddQueue(r.jobs)), nil)
	return r
}

func (r *replica) send(line, body string, headers ...string) *httptest.ResponseRecorder {
	request := Request(strings.Replace(line, " ", " /admin/", 1), headers...)
	request.Body = io.NopCloser(strings.NewReader(body))
	return Serve(r.console, request)
}

func (r *replica) do(line, body string) string {
	r.t.Helper()
	w := r.send(line, body)
	Equal(r.t, line+" "+w.Body.String(), w.Code, 200)
	return w.Body.String()
}

func (r *replica) allow(key string) scupper.Reason {
	return ReasonOf(r.limiter.Allow(context.Background(), ratelimit.Claim{Key: key}))
}

func (r *replica) summary() string {
	s := r.limiter.Stats()
	return fmt.Sprint(r.ladder.Level(), " ", r.circuit.State("db"), " ", s.Shadow, " ", s.Limits["all"].Count)
}

// kill makes dead letters.
func (r *replica) kill(n int, cause string) {
	ctx, stop := context.WithCancel(context.Background())
	for range n {
		Must(r.jobs.Enqueue(ctx, queue.Work{Payload: []byte("private")}))
	}
	go r.jobs.Run(ctx, func(context.Context, queue.Job) error { return queue.Permanent(errors.New(cause)) })
	Eventually(r.t, "they are dead", func() bool { return Must(r.jobs.Stats(ctx)).Dead == n })
	stop()
}

func TestChangesReachEveryReplicaAndEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := Must(store.NewMemory(store.MemoryConfig{}))
		a, b := newReplica(t, shared), newReplica(t, shared)
		a.do("POST level", "value=Read-Only&for=10 Minutes")
		a.do("POST breaker?key=db", `{"Value": " OPEN ", "for": "10m"}`)
		a.do("POST shadow", `{"guard": "API", "value": true, "for": "10m"}`)
		a.do("POST limit?value=5/s", "")
		a.do("POST limit?value=7/s&for=10m", "")
		time.Sleep(time.Second)
		fleet := []*replica{a, b, newReplica(t, shared)}
		for _, r := range fleet {
			Equal(t, "in force", r.summary(), "read_only forced_open true 7")
		}
		time.Sleep(10 * time.Minute)
		for _, r := range fleet {
			Equal(t, "afterwards", r.summary(), "normal closed false 1")
		}
		Equal(t, "changes logged", strings.Count(a.log.String(), "operator=on-call"), 5)
		Equal(t, "endings logged", strings.Count(b.log.String(), "ended"), 3)
	})
}

func TestAForcedCircuitOutlastsAChangeToAllButNotAReset(t *testing.T) {
	r := newReplica(t, nil)
	r.do("POST breaker?key=db&value=open", "")
	r.do("POST breaker?value=closed", "")
	r.do("DELETE breaker", "")
	Equal(t, "state", r.circuit.State("db"), breaker.StateForcedOpen)
	r.do("POST breaker?value=reset", "")
	Equal(t, "state", r.circuit.State("db"), breaker.StateClosed)
}

func TestBlockAndResetNeverStoreOrLogTheKey(t *testing.T) {
	for field, key := range map[string]string{
		"key=hunter2": "hunter2", "secret=hunter2": keyfunc.Hash("hunter2"), "account=HUNTER2": keyfunc.Account("hunter2"),
		"hash=" + keyfunc.Hash("hunter2"): "hunter2", "key=2001:DB8::7": "2001:db8::/64", "key=::ffff:192.0.2.1": "192.0.2.1",
	} {
		synctest.Test(t, func(t *testing.T) {
			shared := Must(store.NewMemory(store.MemoryConfig{}))
			a, b := newReplica(t, shared), newReplica(t, shared)
			expect := func(line string, want ...scupper.Reason) {
				a.do(line, field)
				time.Sleep(time.Second)
				for _, reason := range want {
					Equal(t, line+" "+field, [2]scupper.Reason{a.allow(key), b.allow(key)}, [2]scupper.Reason{reason, reason})
				}
			}
			expect("POST block", scupper.ReasonDenied)
			Equal(t, "another key", a.allow("other"), 0)
			expect("DELETE block", 0, scupper.ReasonRateLimited)
			expect("POST reset", 0, scupper.ReasonRateLimited)
			Equal(t, "given away", strings.Contains(strings.ToLower(fmt.Sprint(shared.Snapshot(), a.log.String(), a.do("GET state", ""))), "hunter2"), false)
		})
	}
}

func TestABlockStopsRequests(t *testing.T) {
	r := newReplica(t, nil)
	r.do("POST block?key=192.0.2.1&for=1d", "")
	w := Serve(r.limiter.Handler(http.NotFoundHandler()), Request("GET /"))
	Equal(t, "status", w.Code, 429)
	Equal(t, "waits for most of a day", Must(strconv.Atoi(w.Header().Get("Retry-After"))) > 80_000, true)
}

func TestAnAlertSetsTheLevelUntilItIsResolved(t *testing.T) {
	r := newReplica(t, nil)
	for _, step := range [][2]string{{"firing", "stale"}, {"resolved", "normal"}} {
		r.do("POST level?value=stale", `{"version":"4","status":"`+step[0]+`","alerts":[{"labels":{}}]}`)
		Equal(t, "level", r.ladder.Level().String(), step[1])
	}
}

func TestChangesHoldLocallyWhileRedisIsDown(t *testing.T) {
	server := redistest.Start(t)
	open := func() *replica {
		s := Must(redisstore.New(server.Client(), redisstore.Config{Timeout: time.Second, Logger: slog.New(slog.DiscardHandler)}))
		t.Cleanup(func() { _ = s.Close() })
		return newReplica(t, s)
	}
	a, b := open(), open()
	a.do("POST limit?value=5/s", "")
	Eventually(t, "b follows", func() bool { return b.summary() == "normal closed false 5" })
	server.Kill()
	w := a.send("POST limit?value=9/s", "")
	Equal(t, "status", w.Code, http.StatusBadGateway)
	Equal(t, "says where", strings.Contains(w.Body.String(), "this process only"), true)
	Equal(t, "a", a.summary(), "normal closed false 9")
	server.Restart()
	Eventually(t, "a later change wins", func() bool {
		return b.send("POST limit?value=3/s", "").Code == 200 && a.summary() == "normal closed false 3"
	})
}

func TestDeadLettersAreListedRedrivenAndPurged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, nil)
		r.kill(250, "disk full")
		time.Sleep(time.Second)
		var letters []struct{ ID, Error string }
		Equal(t, "error", json.Unmarshal([]byte(r.do("GET dead-letters", "")), &letters), nil)
		Equal(t, "cause", letters[0].Error, "disk full")
		Equal(t, "purged", r.do("POST purge?id="+strings.ToLower(letters[0].ID), ""), `{"ok":true,"jobs":1}`+"\n")
		Equal(t, "redriven", r.do("POST redrive?id=all", ""), `{"ok":true,"jobs":249}`+"\n")
	})
}

func TestHeavyClientsStandOutFromOneOffKeysAndHistoryIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, nil)
		time.Sleep(10*time.Minute + time.Second/2)
		for i := range 100_000 {
			r.console.Observe(scupper.Event{Kind: scupper.EventRefused, Guard: "api", Key: strconv.Itoa(i)})
			if i%100 == 0 {
				r.allow("192.0.2.9")
			}
		}
		time.Sleep(time.Second)
		var state struct {
			Clients []struct{ Client string }
			Guards  []struct{ Served, Refused []int }
		}
		Equal(t, "error", json.Unmarshal([]byte(r.do("GET state", "")), &state), nil)
		Equal(t, "refused most", state.Clients[0].Client, "192.0.2.9")
		Equal(t, "the last seconds", fmt.Sprint(state.Guards[0].Served[298:], state.Guards[0].Refused[298:]), "[0 1] [0 999]")
	})
}

func TestRefusedChangesChangeNothing(t *testing.T) {
	r := newReplica(t, nil)
	for want, w := range map[string]*httptest.ResponseRecorder{
		"401 not authorised": r.send("GET state", "", "X-Stranger", "1"),
		"403 another site":   r.send("POST level?value=stale", "", "Sec-Fetch-Site", "cross-site"),
		"403 cannot come":    r.send("POST level?value=stale", "", "Origin", "https://other.example"),
		"405 POST":           r.send("GET level?value=stale", ""),
		"404 no such":        r.send("POST levels", ""),
		"400 must be normal": r.send("POST level", ""),
		"400 no other field": r.send("POST level?value=stale&ttl=1m", ""),
		"400 twice":          r.send("POST level?value=stale", "value=reduced"),
		"400 for is":         r.send("POST level?value=stale&for=30", ""),
		"400 guard is":       r.send("POST shadow?value=on", ""),
		"400 rule is":        r.send("POST limit?rule=none&value=1/s", ""),
		"400 value:":         r.send("POST limit?value=lots", ""),
		"400 exactly one":    r.send("POST block", ""),
		"400 network":        r.send("POST block?key=192.0.2.0/24", ""),
		"400 not JSON":       r.send("POST level", "{"),
		"400 too large":      r.send("POST level", strings.Repeat(" ", 2<<20)),
		"400 id is required": r.send("POST purge", ""),
	} {
		if strconv.Itoa(w.Code) != want[:3] || !strings.Contains(w.Body.String(), want[4:]) {
			t.Errorf("got %d %s, want %s", w.Code, w.Body, want)
		}
	}
	readOnly := Must(admin.New(admin.Config{}))
	defer readOnly.Close()
	Equal(t, "error", readOnly.Add(r.ladder), nil)
	Equal(t, "a look", Serve(readOnly, Request("GET /state")).Code, 200)
	Equal(t, "a change", Serve(readOnly, Request("POST /level?value=stale")).Code, 403)
	Equal(t, "state", r.summary(), "normal closed false 1")
	ErrorNames(t, readOnly.Add(r.ladder), "Config.Name")
	ErrorNames(t, readOnly.Add((*breaker.Breaker)(nil)), "cannot show")
}

func TestDeadlinesAndDrainersAreShownAndShadowed(t *testing.T) {
	r, deadlines, drainer := newReplica(t, nil), Must(shed.NewDeadlines(shed.DeadlinesConfig{})), Must(shed.NewDrainer(shed.DrainerConfig{}))
	Equal(t, "error", r.console.Add(deadlines, drainer), nil)
	for _, name := range []string{"deadline", "drain"} {
		r.do("POST shadow?value=on&guard="+name, "")
		Eventually(t, name+" is shown", func() bool {
			return strings.Contains(r.do("GET state", ""), `"name":"`+name+`","state":"normal","shadow":true`)
		})
	}
}
