package queuetest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue/backend"
)

// Run runs the suite. It calls open for each test, which needs an empty backend. The
// suite runs on the backend's real clock. It also checks [backend.Fair], if the backend has it.
func Run(t *testing.T, open func(*testing.T) backend.Backend) {
	tests := map[string]func(rig){
		"jobs go in order and whole": order, "bounds": bounds, "repeats": repeats, "retries": retries, "leases": leases,
		"dead letters": deadLetters, "retention": retention, "concurrency": concurrency,
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) { tests[name](rig{t, open(t)}) })
	}
	for _, name := range slices.Sorted(maps.Keys(fairTests)) {
		t.Run(name, func(t *testing.T) {
			b := open(t)
			fair, ok := b.(backend.Fair)
			if !ok {
				t.Skip("the backend does not implement backend.Fair")
			}
			fairTests[name](fairRig{rig{t, b}, fair})
		})
	}
}

type rig struct {
	*testing.T
	backend.Backend
}

// brief is a time that the suite waits out.
const brief = 20 * time.Millisecond

func (r rig) add(id string, changes ...func(*backend.Submission)) backend.Admission {
	s := backend.Submission{ID: id, Owner: "owner", Payload: []byte("\x00\xff" + id), MaxDepth: 1000, MaxDead: 1000, MaxAge: time.Hour}
	for _, change := range changes {
		change(&s)
	}
	return Must(r.Add(r.Context(), s))
}

func (r rig) take(n int) []backend.Job { return Must(r.Take(r.Context(), n, time.Hour, 3)) }

func (r rig) end(job backend.Job, e backend.Ending) {
	e.ID, e.Delivery = job.ID, job.Delivery
	if e.Retention == 0 {
		e.Retention = time.Hour
	}
	if e.MaxDone == 0 {
		e.MaxDone = 1000
	}
	Equal(r.T, "error", r.Finish(r.Context(), e), nil)
}

func (r rig) find(id string) backend.Job { return Must(r.Find(r.Context(), id)) }

func (r rig) counts(depth, running, dead int) {
	r.Helper()
	c := Must(r.Stats(r.Context()))
	Equal(r.T, "depth, running and dead", [3]int{c.Depth, c.Running, c.Dead}, [3]int{depth, running, dead})
}

func ids(jobs []backend.Job) (all string) {
	for _, job := range jobs {
		all += job.ID
	}
	return all
}

var done, dead = backend.Ending{State: backend.StateDone}, backend.Ending{State: backend.StateDead, Error: "broken\x00"}

func order(r rig) {
	r.counts(0, 0, 0)
	Equal(r.T, "jobs of an empty queue", len(r.take(5)), 0)
	for _, id := range []string{"a", "b", "c"} {
		Equal(r.T, "ID", r.add(id).ID, id)
	}
	jobs := r.take(2)
	Equal(r.T, "jobs", ids(jobs), "ab")
	Equal(r.T, "payload", string(jobs[1].Payload), "\x00\xffb")
	Equal(r.T, "attempts", jobs[1].Attempts, 1)
	r.counts(3, 2, 0)
	r.end(jobs[0], done)
	r.end(jobs[0], dead)
	r.counts(2, 1, 0)
	for id, want := range map[string]backend.State{"a": backend.StateDone, "b": backend.StateRunning, "c": backend.StateWaiting, "z": ""} {
		Equal(r.T, id, r.find(id).State, want)
	}
	Equal(r.T, "owner", r.find("c").Owner, "owner")
	Equal(r.T, "payload found", len(r.find("c").Payload), 0)
	admission := r.add("d")
	Equal(r.T, "finished", admission.Finished, 1)
	Equal(r.T, "depth, with the job added", admission.Depth, 3)
}

func bounds(r rig) {
	mine := func(s *backend.Submission) { s.Tenant, s.MaxPerTenant = "mine", 2 }
	r.add("a", mine)
	r.add("b", mine)
	first := r.take(1)[0]
	Equal(r.T, "over the tenant", r.add("c", mine).Refused, backend.BoundPerTenant)
	Equal(r.T, "over the depth", r.add("c", func(s *backend.Submission) { s.MaxDepth = 2 }).Refused, backend.BoundDepth)
	time.Sleep(2 * brief)
	impatient := func(s *backend.Submission) { s.MaxAge = brief }
	Equal(r.T, "over the age", r.add("c", impatient).Refused, backend.BoundAge)
	Equal(r.T, "a refused job", r.find("c").ID, "")
	r.take(1)
	r.end(first, dead)
	Equal(r.T, "over the dead letters", r.add("c", func(s *backend.Submission) { s.MaxDead = 1 }).Refused, backend.BoundDead)
	Equal(r.T, "once one has ended and none waits", r.add("c", mine, impatient).ID, "c")
}

func repeats(r rig) {
	again := func(s *backend.Submission) { s.Token, s.MaxDepth = "token", 1 }
	r.add("a", again)
	Equal(r.T, "a repeat into a full queue", r.add("b", again).ID, "a")
	r.end(r.take(1)[0], backend.Ending{State: backend.StateDone, Retention: brief})
	time.Sleep(2 * brief)
	Equal(r.T, "a repeat past the retention", r.add("c", again).ID, "c")
	r.end(r.take(1)[0], done)
	Equal(r.T, "a repeat of a job that is done", r.add("d", again).ID, "c")
}

func retries(r rig) {
	r.add("a")
	r.add("b")
	jobs := r.take(2)
	r.end(jobs[0], backend.Ending{State: backend.StateWaiting, Delay: time.Hour})
	r.end(jobs[1], backend.Ending{State: backend.StateWaiting, Delay: brief, Error: "failed"})
	r.counts(2, 0, 0)
	time.Sleep(2 * brief)
	Equal(r.T, "a retry that is due has an age", Must(r.Stats(r.Context())).Oldest > 0, true)
	jobs = r.take(2)
	Equal(r.T, "the age of one that is not", Must(r.Stats(r.Context())).Oldest, 0)
	Equal(r.T, "jobs due", ids(jobs), "b")
	r.end(jobs[0], backend.Ending{State: backend.StateWaiting, Free: true})
	job := r.take(2)[0]
	Equal(r.T, "attempts", job.Attempts, 2)
	Equal(r.T, "last error", job.LastError, "failed")
}

func leases(r rig) {
	const lease = 400 * time.Millisecond
	r.add("a")
	r.add("b")
	old := r.take(2)
	var taken []backend.Job
	for _, wantDead := range []int{0, 1} {
		time.Sleep(lease + brief)
		Equal(r.T, "leases lost", len(Must(r.Extend(r.Context(), old[1:]))), 0)
		taken = append(taken, Must(r.Take(r.Context(), 5, lease, 2))...)
		r.end(old[0], done) // too late
		r.counts(2-wantDead, 2-wantDead, wantDead)
	}
	Equal(r.T, "jobs taken again", ids(taken), "a")
	Equal(r.T, "leases lost", strings.Join(Must(r.Extend(r.Context(), old)), ""), "a")
	Equal(r.T, "last error", r.find("a").LastError, backend.WorkerLost)
}

func deadLetters(r rig) {
	mine := func(s *backend.Submission) { s.Tenant, s.MaxPerTenant, s.Token = "mine", 1, s.ID }
	for _, id := range []string{"d", "c", "b", "a"} {
		r.add(id, mine)
		r.end(r.take(1)[0], dead)
	}
	Equal(r.T, "an empty page", len(Must(r.Dead(r.Context(), 0, 0))), 0)
	letters := Must(r.Dead(r.Context(), 1, 2))
	Equal(r.T, "dead letters", ids(letters), "cb")
	Equal(r.T, "error and payload", letters[0].LastError+string(letters[0].Payload), "broken\x00\x00\xffc")
	Equal(r.T, "purged", Must(r.Purge(r.Context(), []string{"d", "d", "unknown"})), 1)
	Equal(r.T, "a purged job", r.find("d").ID, "")
	Equal(r.T, "redriven, to the depth", Must(r.Redrive(r.Context(), []string{"a", "a", "b", "c"}, 2)), 2)
	Equal(r.T, "purged, of jobs not dead", Must(r.Purge(r.Context(), []string{"a"})), 0)
	r.counts(2, 0, 1)
	Equal(r.T, "over the tenant", r.add("d", mine).Refused, backend.BoundPerTenant)
	job := r.take(1)[0]
	Equal(r.T, "payload", string(job.Payload), "\x00\xffa")
	Equal(r.T, "attempts", job.Attempts, 1)
}

func retention(r rig) {
	for _, id := range []string{"a", "b", "c"} {
		r.add(id)
		r.end(r.take(1)[0], backend.Ending{State: backend.StateDone, MaxDone: 2})
	}
	Equal(r.T, "jobs remembered", ids([]backend.Job{r.find("a"), r.find("b"), r.find("c")}), "bc")
}

func concurrency(r rig) {
	var accepted atomic.Int64
	Parallel(300, func(i int) {
		if r.add(strconv.Itoa(i), func(s *backend.Submission) { s.MaxDepth = 100 }).Refused == 0 {
			accepted.Add(1)
		}
	})
	Equal(r.T, "accepted", accepted.Load(), 100)
	var seen sync.Map
	Parallel(50, func(int) {
		for _, job := range r.take(3) {
			if _, twice := seen.LoadOrStore(job.ID, true); twice {
				r.Errorf("job %s was taken twice", job.ID)
			}
			r.end(job, done)
		}
	})
	r.counts(0, 0, 0)
}
