package ratelimit

import (
	"context"
	"strconv"
	"time"

	"github.com/scupper-go/scupper/store"
)

const (
	// placeHours is how long a place stays known after its last login: 90 days, which outlasts
	// most sessions.
	placeHours = 90 * 24

	// newPlaces is how many places an account may gain at once. After that it gains one a day.
	// This bounds the memory that one account can fill, and the harm of a false success.
	newPlaces = 32

	// maxLocalMarks stays well under a store.Memory's cap, so that no known place is evicted.
	maxLocalMarks = 3 << 18
)

// places remembers from which addresses each account has logged in.
//
// Each fact is a mark: a bucket that a login empties, and that is forgotten once it has refilled.
// So any store can hold them, hashed. This process also keeps its own, apart from the buckets that
// strangers can make, and those last through an outage of the store.
type places struct {
	place, address, allowance string // the names of the buckets

	local    *store.Memory
	maxLocal int
	shared   store.Buckets // nil without a Store
}

func newPlaceMemory(name string, shared store.Buckets) (*places, error) {
	local, err := store.NewMemory(store.MemoryConfig{})
	return &places{
		place: name + "::place", address: name + "::address", allowance: name + "::new-places", // no rule has an empty name
		local: local, maxLocal: maxLocalMarks, shared: shared,
	}, err
}

// placeKey names an account at an address.
func placeKey(account, address string) string {
	return strconv.Itoa(len(account)) + ":" + account + address
}

// mark returns a charge that looks at a mark.
func mark(name, key string) store.Charge {
	return store.Charge{Name: name, Key: key, Count: 1, Per: time.Hour, Burst: placeHours}
}

// knows reports whether an account has logged in from an address.
func (p *places) knows(account, address string) bool {
	found, _ := p.has(mark(p.place, placeKey(account, address)))
	return found
}

// mayKnowAnyAt reports false if it is certain that no account has logged in from an address.
func (p *places) mayKnowAnyAt(address string) bool {
	found, err := p.has(mark(p.address, address))
	return found || err != nil
}

func (p *places) has(mark store.Charge) (bool, error) {
	charges, results := []store.Charge{mark}, make([]store.Result, 1)
	_, err := p.local.Charge(context.Background(), charges, results)
	if results[0].FullAfter == 0 && p.shared != nil {
		_, err = p.shared.Charge(context.Background(), charges, results)
	}
	return err == nil && results[0].FullAfter > 0, err
}

// remember notes a login. It returns the Store's error, if that failed.
func (p *places) remember(account, address string) error {
	err := p.write(p.local, account, address, func() bool { return p.local.Stats().Keys < p.maxLocal })
	if p.shared != nil {
		err = p.write(p.shared, account, address, func() bool { return true })
	}
	return err
}

// write renews a place. It adds a new one only if there is room, and the account may gain one.
func (p *places) write(buckets store.Buckets, account, address string, hasRoom func() bool) error {
	charges := []store.Charge{mark(p.place, placeKey(account, address)), mark(p.address, address)}
	results := make([]store.Result, len(charges)+1)
	if _, err := buckets.Charge(context.Background(), charges, results); err != nil {
		return err
	}
	charges[0].Cost, charges[1].Cost = results[0].Remaining, results[1].Remaining
	place, anyAccount := charges[:1:1], charges[1:]
	if isNew := results[0].FullAfter == 0; isNew {
		if !hasRoom() {
			return nil
		}
		place = append(place, store.Charge{Name: p.allowance, Key: account, Count: 1, Per: day, Burst: newPlaces, Cost: 1})
	}
	if ok, err := buckets.Charge(context.Background(), place, results); !ok {
		return err
	}
	// This is a call of its own because it is refused if another login has just renewed the address.
	_, err := buckets.Charge(context.Background(), anyAccount, results)
	return err
}
