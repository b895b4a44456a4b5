package queuetest

import (
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/queue/backend"
)

var fairTests = map[string]func(fairRig){
	"turns": turns, "limits": limits, "shares of the depth": depthShares, "shares of the dead letters": deadShares,
	"shares of the jobs done": doneShares, "ages": ages, "fingerprints": fingerprints, "first losses": firstLosses,
	"redrives": redrives,
}

type fairRig struct {
	rig
	backend.Fair
}

// submit adds a job for the tenant that is its ID's first letter.
func (r fairRig) submit(id string, changes ...func(*backend.Submission)) backend.Admission {
	own := func(s *backend.Submission) { s.Tenant, s.MaxPerTenant = id[:1], 1000 }
	return r.add(id, append(changes, own)...)
}

// fill submits a tenant's jobs until one is refused, and returns how many were not.
func (r fairRig) fill(tenant string, change func(*backend.Submission)) (n int) {
	for r.submit(tenant+strconv.Itoa(n), change).Refused == 0 {
		n++
	}
	return n
}

func (r fairRig) next(n int, limits ...backend.Limit) []backend.Job {
	jobs := Must(r.TakeFairly(r.Context(), backend.Request{N: n, Lease: time.Hour, Attempts: 3, Limits: limits}))
	slices.SortFunc(jobs, func(a, b backend.Job) int { return strings.Compare(a.ID, b.ID) })
	return jobs
}

func turns(r fairRig) {
	for id := range strings.FieldsSeq("a1 a2 a3 a4 a5 b1 b2 c1") {
		r.submit(id)
	}
	for _, want := range []string{"a1", "b1", "c1", "a2b2", "a3a4a5"} {
		Equal(r.T, "jobs", ids(r.next(len(want)/2)), want)
	}
	Equal(r.T, "tenant", r.find("b1").Tenant, "b")
}

func limits(r fairRig) {
	for id := range strings.FieldsSeq("a1 a2 a3 b1 b2 c1") {
		r.submit(id)
	}
	a, b := backend.Limit{Tenant: "a", N: 1}, backend.Limit{Tenant: "b", N: 9}
	Equal(r.T, "those with no limit first", ids(r.next(1, b, a)), "c1")
	Equal(r.T, "then in the order given", ids(r.next(1, b, a)), "b1")
	Equal(r.T, "up to the limits", ids(r.next(9, b, a, backend.Limit{Tenant: "z", N: 1})), "a1b2")
	Equal(r.T, "a limit of none", ids(r.next(9, backend.Limit{Tenant: "a"})), "")
	r.counts(6, 4, 0)
}

func depthShares(r fairRig) {
	small := func(s *backend.Submission) { s.MaxDepth = 12 }
	r.submit("z")
	r.end(r.next(1)[0], dead)
	Equal(r.T, "a lone tenant", r.fill("a", small), 12)
	Equal(r.T, "a second", r.fill("b", small), 6)
	Equal(r.T, "redriven, of a third", Must(r.Redrive(r.Context(), []string{"z"}, 12)), 1)
	Equal(r.T, "a fourth", r.fill("c", small), 3)
	Equal(r.T, "a fifth", r.fill("d", small), 2)
	Equal(r.T, "at twice the depth", r.fill("e", small), 0)
}

func deadShares(r fairRig) {
	small := func(s *backend.Submission) { s.MaxDepth, s.MaxDead = 8, 2 }
	r.fill("a", small)
	for _, job := range r.next(8) {
		r.end(job, dead)
	}
	Equal(r.T, "the tenant that failed", r.submit("a9", small).Refused, backend.BoundDead)
	Equal(r.T, "another", r.submit("b1", small).ID, "b1")
	r.end(r.next(1)[0], dead)
	Equal(r.T, "at its share", r.submit("b2", small).Refused, backend.BoundDead)
	Must(r.Purge(r.Context(), []string{"b1"}))
	Equal(r.T, "after a purge", r.submit("b2", small).ID, "b2")
}

func doneShares(r fairRig) {
	complete := func(id string) {
		r.submit(id)
		r.end(r.next(1)[0], backend.Ending{State: backend.StateDone, MaxDone: 8})
	}
	complete("b")
	for i := range 30 {
		complete("a" + strconv.Itoa(i))
	}
	Equal(r.T, "jobs remembered", ids([]backend.Job{r.find("b"), r.find("a22"), r.find("a23")}), "ba23")
}

func ages(r fairRig) {
	const patience = 400 * time.Millisecond
	impatient := func(s *backend.Submission) { s.MaxAge = patience }
	r.submit("a1")
	time.Sleep(patience + brief)
	Equal(r.T, "while nobody is served", r.submit("b1", impatient).Refused, backend.BoundAge)
	r.next(1, backend.Limit{Tenant: "a"})
	Equal(r.T, "another tenant", r.submit("b1", impatient).ID, "b1")
	Equal(r.T, "the tenant that waits", r.submit("a2", impatient).Refused, backend.BoundAge)
	Equal(r.T, "its wait is the oldest", Must(r.Stats(r.Context())).Oldest > patience, true)
}

func fingerprints(r fairRig) {
	with := func(fingerprint string) func(*backend.Submission) {
		return func(s *backend.Submission) { s.Token, s.Fingerprint = "token", fingerprint }
	}
	r.submit("a1", with("first"))
	r.end(r.next(1)[0], done)
	Equal(r.T, "a repeat", r.submit("a2", with("first")).ID, "a1")
	reused := r.submit("a3", with("second"))
	Equal(r.T, "another payload", reused.Refused, backend.BoundToken)
	Equal(r.T, "its ID", reused.ID, "")
	r.counts(0, 0, 0)
}

func firstLosses(r fairRig) {
	r.submit("a")
	for _, want := range []string{"a", "a", ""} {
		Equal(r.T, "jobs", ids(Must(r.TakeFairly(r.Context(), backend.Request{N: 1, Lease: brief, Attempts: 1}))), want)
		time.Sleep(2 * brief)
	}
	r.counts(0, 0, 1)
}

func redrives(r fairRig) {
	letters := []string{"a1", "a2", "a3", "b1"}
	for _, id := range letters {
		r.submit(id)
		r.end(r.next(1)[0], dead)
	}
	Equal(r.T, "redriven", Must(r.RedriveFairly(r.Context(), letters, 9, 2)), 3)
	Equal(r.T, "jobs", ids(r.next(9)), "a1a2b1")
	r.counts(3, 3, 1)
}
