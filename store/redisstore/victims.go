package redisstore

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"
)

const (
	// defaultMaxKeys bounds the buckets on a server with no memory limit, to about 200 MB.
	defaultMaxKeys = 1 << 20

	// bucketBytes is about what a bucket takes in Redis, with its key and its expiry.
	bucketBytes = 200

	// stateSize is the length of a bucket's value.
	stateSize = 24

	// lasting is more than a monthly quota takes to refill, and less than a login's place stays known.
	lasting = 60 * 24 * time.Hour
)

// usage is what a server says of itself.
type usage struct {
	keys        int64
	used, limit int64 // bytes; a limit of zero is none
}

// bound returns how many buckets a server may hold, given how many it does. They may take
// half of the memory that other data leaves, and at least a sixteenth of it all, since a
// server that is also a cache is always full.
func (u usage) bound(buckets int64, maxKeys int) int64 {
	if u.limit == 0 {
		return int64(cmp.Or(maxKeys, defaultMaxKeys))
	}
	available := u.limit - u.used + buckets*bucketBytes
	return min(max(available/2, u.limit/16)/bucketBytes, cmp.Or(int64(maxKeys), math.MaxInt64))
}

// storedBucket is a bucket as it was read for eviction.
type storedBucket struct {
	key, state string
	written    float64 // Unix microseconds
	spent      float64 // the share of its burst that it owed then
	owes       float64 // and that it owes now
	lasting    bool    // it takes months to refill
}

func parseBucket(key, state string, now time.Time) storedBucket {
	number := func(i int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64([]byte(state[8*i:][:8]))) }
	written, debt, span := number(0), number(1), number(2)
	repaid := max(float64(now.UnixMicro())-written, 0) * 1000
	return storedBucket{key, state, written, debt / span, (debt - repaid) / span, span > float64(lasting)}
}

func (b storedBucket) rule() string { return b.key[:max(strings.LastIndexByte(b.key, '{'), 0)] }

// chooseVictims picks at most half of a sample from a server that is over its bound.
//
// The least indebted go first, as in the memory store. A bucket that has spent over half
// of its burst is spared, unless the server is far over its bound and has little else.
func chooseVictims(sample []storedBucket, over, bound int64) []storedBucket {
	var light, heavy []storedBucket
	for _, b := range sample {
		if b.spent > 0.5 {
			heavy = append(heavy, b)
		} else {
			light = append(light, b)
		}
	}
	slices.SortFunc(light, func(a, b storedBucket) int { return cmp.Compare(a.owes, b.owes) })
	victims := light
	if over > bound/4 && len(light) <= len(sample)/16 {
		victims = append(victims, floodAmong(heavy)...)
	}
	// Going a little under the bound saves a sweep for each new bucket.
	return victims[:min(int64(len(victims)), int64(len(sample)+1)/2, over+bound/64)]
}

// floodAmong returns the buckets that are likeliest to be made up, when all have spent much,
// as under a burst of 1: half of the commonest rule's, the least spent and then the newest.
func floodAmong(buckets []storedBucket) []storedBucket {
	// Known places gather for months, so they may outnumber a flood. They go only if there is no flood
	// beside them: one that takes a server a quarter over its bound is a fifth of the buckets.
	brief := slices.DeleteFunc(slices.Clone(buckets), func(b storedBucket) bool { return b.lasting })
	if len(brief) > len(buckets)/16 {
		buckets = brief
	}
	byRule := map[string][]storedBucket{}
	var commonest []storedBucket
	for _, b := range buckets {
		rule := b.rule()
		byRule[rule] = append(byRule[rule], b)
		if len(byRule[rule]) > len(commonest) {
			commonest = byRule[rule]
		}
	}
	slices.SortFunc(commonest, func(a, b storedBucket) int {
		return cmp.Or(cmp.Compare(math.Round(a.spent*10), math.Round(b.spent*10)), cmp.Compare(b.written, a.written))
	})
	return commonest[:(len(commonest)+1)/2]
}
