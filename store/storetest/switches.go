package storetest

import (
	"errors"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

var switchTests = map[string]func(*testing.T, store.Store){
	"switches are replaced by higher versions": versions,
	"switches expire and can be cleared":       switchExpiry,
	"switches are bounded":                     switchBounds,
}

func put(t *testing.T, s store.Store, name, value string, ttl time.Duration) store.Switch {
	t.Helper()
	set, err := s.Put(t.Context(), name, value, ttl)
	check(t, err)
	return set
}

func versions(t *testing.T, s store.Store) {
	const name, awkward = "a {b} c", "1 2 3\n\x00\xff%d"
	first := put(t, s, name, "one", time.Hour)
	before := s.Snapshot()
	second := put(t, s, name, awkward, time.Hour)
	if second.Version <= first.Version {
		t.Errorf("version went from %d to %d", first.Version, second.Version)
	}
	got, _ := s.Snapshot().Get(name)
	testkit.Equal(t, "Value", got.Value, awkward)
	testkit.Equal(t, "Version", got.Version, second.Version)
	nearly(t, "the time left", time.Until(got.Expires), time.Hour)
	old, _ := before.Get(name)
	testkit.Equal(t, "Value in the earlier snapshot", old.Value, "one")
}

func switchExpiry(t *testing.T, s store.Store) {
	for _, name := range []string{"kept", "cleared", "expired"} {
		put(t, s, name, "on", time.Hour)
	}
	put(t, s, "cleared", "", time.Hour)
	put(t, s, "expired", "on", 20*time.Millisecond)
	time.Sleep(25 * time.Millisecond)
	live := maps.Collect(s.Snapshot().All())
	if _, expired := s.Snapshot().Get("expired"); expired || len(live) != 1 || live["kept"].Value != "on" {
		t.Errorf("switches = %v, want only the one kept", live)
	}
}

func switchBounds(t *testing.T, s store.Store) {
	long := strings.Repeat("x", store.MaxSwitchLength+1)
	_, err := s.Put(t.Context(), long, "v", time.Hour)
	testkit.ErrorNames(t, err, "name")
	_, err = s.Put(t.Context(), "n", long, time.Hour)
	testkit.ErrorNames(t, err, "value")
	_, err = s.Put(t.Context(), "n", "v", 0)
	testkit.ErrorNames(t, err, "ttl")

	for i := range store.MaxSwitches {
		put(t, s, strconv.Itoa(i), "on", time.Hour)
	}
	if _, err := s.Put(t.Context(), "extra", "on", time.Hour); !errors.Is(err, store.ErrFull) {
		t.Errorf("error = %v, want ErrFull", err)
	}
	put(t, s, "0", "", time.Hour)
	put(t, s, "extra", "on", time.Hour)
}
