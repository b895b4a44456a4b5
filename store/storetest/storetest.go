package storetest

import (
	"maps"
	"slices"
	"testing"

	"github.com/scupper-go/scupper/store"
)

// Run runs the suite. It calls open for each test, which needs a store that shares
// nothing with the others. The suite runs on the store's real clock and takes
// about a second. It tests [store.Rosters] and [store.Blocks] too, if the store has them.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for _, tests := range []map[string]func(*testing.T, store.Store){bucketTests, leaseTests, switchTests, rosterTests, blockTests} {
		for _, name := range slices.Sorted(maps.Keys(tests)) {
			t.Run(name, func(t *testing.T) { tests[name](t, open(t)) })
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
