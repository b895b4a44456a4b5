package ratelimit

import (
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/store"
)

// overdue is the deposits, by bucket, of this process's work that has a Meter and has run for longer
// than its bucket takes to refill. The bucket has forgotten those deposits, so without this account a key
// could pile up any amount of long work whose cost is still unknown. It has entries only for running work.
type overdue [16]struct {
	mu       sync.Mutex
	deposits map[uint64]int64
}

// add changes a bucket's total, and returns it.
func (o *overdue) add(bucket uint64, deposit int64) int64 {
	s := &o[bucket%uint64(len(o))]
	s.mu.Lock()
	defer s.mu.Unlock()
	total := s.deposits[bucket] + deposit
	switch {
	case total == 0:
		delete(s.deposits, bucket)
	case s.deposits == nil:
		s.deposits = map[uint64]int64{bucket: total}
	default:
		s.deposits[bucket] = total
	}
	return total
}

// watch counts an account's deposit once it is overdue, until end is called.
func (o *overdue) watch(a *account) (end func()) {
	bucket, deposit := bucketID(&store.Charge{Name: a.plan.bucket, Key: a.key}), a.paid
	timer := time.AfterFunc(a.plan.refillTime(), func() { o.add(bucket, deposit) })
	return func() {
		if !timer.Stop() {
			o.add(bucket, -deposit)
		}
	}
}

// check refuses a tab if overdue deposits add up to the burst of one of its buckets. Nothing says when
// that work will end, so the wait is a guess.
func (o *overdue) check(t *tab) {
	for i := range t.items {
		if it := &t.items[i]; it.rule.Meter != "" && o.add(bucketID(&t.charges[i]), 0) >= int64(it.plan.Burst) {
			t.refuse(*it, it.rule.exhausted(), time.Second)
		}
	}
}

// exhausted is the rule's reason for refusing when a bucket is used up.
func (r *rule) exhausted() scupper.Reason {
	if r.Global {
		return scupper.ReasonCeiling
	}
	return scupper.ReasonRateLimited
}
