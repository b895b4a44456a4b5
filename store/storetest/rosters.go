package storetest

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/scupper-go/scupper/store"
)

var rosterTests = map[string]func(*testing.T, store.Store){
	"a roster is followed from a cursor": withRosters(func(t *testing.T, r store.Rosters) {
		check(t, r.Enrol(t.Context(), "a", []uint64{0, 1, math.MaxUint64}, time.Hour))
		check(t, r.Enrol(t.Context(), "b", []uint64{9}, time.Hour))
		cursor := wantMembers(t, r, 0, 0, 1, math.MaxUint64)
		check(t, r.Enrol(t.Context(), "a", nil, time.Hour))
		cursor = wantMembers(t, r, cursor)
		check(t, r.Enrol(t.Context(), "a", []uint64{5, 1}, time.Hour))
		wantMembers(t, r, cursor, 5, 1)
		wantMembers(t, r, 0, 0, math.MaxUint64, 5, 1)
	}),
	"a roster's members expire": withRosters(func(t *testing.T, r store.Rosters) {
		check(t, r.Enrol(t.Context(), "a", []uint64{1}, 20*time.Millisecond))
		time.Sleep(40 * time.Millisecond)
		wantMembers(t, r, 0)
	}),
	"a full roster drops its oldest members": withRosters(func(t *testing.T, r store.Rosters) {
		all := make([]uint64, store.MaxRoster+100)
		for i := range all {
			all[i] = uint64(i)
		}
		for page := range slices.Chunk(all, store.RosterPage) {
			check(t, r.Enrol(t.Context(), "a", page, time.Hour))
		}
		wantMembers(t, r, 0, all[100:]...)
	}),
	"a bad enrolment is an error": withRosters(func(t *testing.T, r store.Rosters) {
		if r.Enrol(t.Context(), "a", make([]uint64, store.RosterPage+1), time.Hour) == nil || r.Enrol(t.Context(), "a", []uint64{1}, 0) == nil {
			t.Error("no error")
		}
	}),
}

func withRosters(test func(*testing.T, store.Rosters)) func(*testing.T, store.Store) {
	return func(t *testing.T, s store.Store) {
		rosters, ok := s.(store.Rosters)
		if !ok {
			t.Skip("the store has no rosters")
		}
		test(t, rosters)
	}
}

// wantMembers reads roster "a" to its end, and returns the cursor there.
func wantMembers(t *testing.T, r store.Rosters, cursor int64, want ...uint64) int64 {
	t.Helper()
	var got []uint64
	for more := true; more; {
		page, next, err := r.Enrolled(t.Context(), "a", cursor)
		check(t, err)
		got, cursor, more = append(got, page...), next, len(page) == store.RosterPage
	}
	if !slices.Equal(got, want) {
		t.Errorf("%d members, beginning %v; want %d, beginning %v", len(got), got[:min(len(got), 5)], len(want), want[:min(len(want), 5)])
	}
	return cursor
}
