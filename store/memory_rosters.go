package store

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

type rosterTable struct {
	mu     sync.Mutex
	byName map[string]*roster
}

// roster is a log of enrolments. Each has an expiry of its own, which also orders them.
type roster struct {
	log     []enrolment
	expires map[uint64]time.Duration // of each member's latest enrolment
}

type enrolment struct {
	member  uint64
	expires time.Duration
}

func (r *roster) superseded(e enrolment) bool { return r.expires[e.member] != e.expires }

// Enrol implements [Rosters].
func (m *Memory) Enrol(_ context.Context, name string, members []uint64, ttl time.Duration) error {
	if err := CheckEnrolment(members, ttl); err != nil {
		return err
	}
	t := &m.rosters
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[string]*roster{}
	}
	if t.byName[name] == nil {
		t.byName[name] = &roster{expires: map[uint64]time.Duration{}}
	}
	r, now := t.byName[name], m.now()
	expires := now + ttl
	if len(r.log) > 0 {
		expires = max(expires, r.log[len(r.log)-1].expires)
	}
	for _, member := range members {
		expires++
		r.log, r.expires[member] = append(r.log, enrolment{member, expires}), expires
	}
	for len(r.log) > 0 && (r.log[0].expires <= now || len(r.expires) > MaxRoster) {
		if !r.superseded(r.log[0]) {
			delete(r.expires, r.log[0].member)
		}
		r.log = r.log[1:]
	}
	if len(r.log) > 2*len(r.expires) {
		r.log = slices.DeleteFunc(r.log, r.superseded)
	}
	return nil
}

// Enrolled implements [Rosters].
func (m *Memory) Enrolled(_ context.Context, name string, cursor int64) (members []uint64, next int64, err error) {
	t := &m.rosters
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.byName[name]
	if r == nil {
		return nil, cursor, nil
	}
	after := max(time.Duration(cursor), m.now())
	for _, e := range r.log[sort.Search(len(r.log), func(i int) bool { return r.log[i].expires > after }):] {
		if len(members) == RosterPage {
			break
		}
		if !r.superseded(e) {
			members, cursor = append(members, e.member), int64(e.expires)
		}
	}
	return members, cursor, nil
}
