package ratelimit

import (
	"context"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/store"
)

// A replica may hold n tokens for one term only after it has taken n from the key's allowance, a
// second bucket in the store. The allowance holds a fortieth of the burst and gains as much in a
// term, so it gives out at most a twentieth in any term. That bounds the tokens held by any number
// of replicas, and one that crashes has nothing to release.
const (
	allowanceDivisor = 40
	maxAllowance     = 1e9 // keeps the allowance's rate within what a store takes

	// term is long enough for a key with ten requests a second to use up a lot worth taking.
	term = 5 * time.Second

	// renewAfter leaves time to renew a lot, or give it back, before its term ends.
	renewAfter = term * 9 / 10

	// minLot is the fewest tokens that are worth a call of their own.
	minLot = 5

	// minHolders is how many replicas the allowance leaves room for, when fewer are known.
	minHolders = 4
)

func allowanceOf(c *store.Charge) int { return min(c.Burst/allowanceDivisor, maxAllowance) }

// marginOf is how near to its limit a key may come before all of its requests go to the store.
func marginOf(c *store.Charge) int { return c.Burst / 10 }

func timeToGain(tokens int, c *store.Charge) time.Duration {
	return time.Duration(float64(tokens) * float64(c.Per) / float64(c.Count))
}

// lot is the tokens that this process has taken ahead from one bucket.
type lot struct {
	limiter *Limiter
	shard   *lotShard
	id      uint64
	timer   *time.Timer // runs tend
	calling sync.Mutex  // is held while the lot calls the store

	// The shard's lock guards the rest.
	bucket  store.Charge // with no cost
	held    int
	size    int           // the most that it may hold until it expires
	expires time.Duration // by clock.Now
	level   int           // the tokens that the store last said were left

	demand   tally // since the last refill
	requests int   // in this term

	state lotState
}

type lotState uint8

const (
	lotReady     lotState = iota
	lotRefilling          // a refill is due or on its way
	lotStalled            // a refill has failed, so it gets no more and ends with its term
	lotEnded              // it is no longer spent, and its tokens are to go back
)

// spend pays a charge from the lot, if it can.
func (lot *lot) spend(c *store.Charge, result *store.Result) bool {
	if lot.state == lotEnded {
		return false
	}
	if !lot.hasLimitOf(c) {
		lot.held = sameShare(lot.held, lot.bucket.Burst, c.Burst)
		lot.bucket.Count, lot.bucket.Per, lot.bucket.Burst = c.Count, c.Per, c.Burst
		lot.end()
		return false
	}
	lot.requests++
	lot.demand.tokens += c.Cost
	if c.Cost > lot.held || lot.level < c.Reserve+marginOf(c) || clock.Now() >= lot.expires {
		return false
	}
	lot.held -= c.Cost
	if lot.state == lotReady && lot.held < max(lot.size/4+1, c.Cost) {
		lot.state = lotRefilling
		lot.timer.Reset(0)
	}
	left := min(lot.level+lot.held, c.Burst-c.Cost)
	*result = store.Result{Remaining: left - c.Reserve, FullAfter: timeToGain(c.Burst-left, c)}
	return true
}

func (lot *lot) hasLimitOf(c *store.Charge) bool {
	return c.Count == lot.bucket.Count && c.Per == lot.bucket.Per && c.Burst == lot.bucket.Burst
}

// end has the lot give its tokens back.
func (lot *lot) end() {
	if lot.state != lotEnded {
		lot.state = lotEnded
		lot.timer.Reset(0)
	}
}

// tend refills the lot, renews it or gives it back, whichever is due.
func (lot *lot) tend() {
	lot.calling.Lock()
	defer lot.calling.Unlock()
	lot.shard.mu.Lock()
	defer lot.shard.mu.Unlock()
	renew := clock.Now() >= lot.renewsAt()
	switch {
	case lot.state == lotEnded:
	case renew && (lot.state == lotStalled || lot.requests < busyRequests):
		lot.state = lotEnded
	case renew || lot.state == lotRefilling:
		lot.refill(renew)
	}
	switch lot.state {
	case lotEnded:
		_ = lot.giveBack(context.Background()) // it is counted as a failure of the store
	case lotRefilling:
		lot.timer.Reset(0)
	default:
		lot.timer.Reset(lot.renewsAt() - clock.Now())
	}
}

func (lot *lot) renewsAt() time.Duration { return lot.expires - term + renewAfter }

// refill tops the lot up to what it will spend in a term, as far as the allowance goes. It unlocks
// the shard while it calls the store.
func (lot *lot) refill(renew bool) {
	began, bucket := clock.Now(), lot.bucket
	o := order{bucket: bucket, held: lot.held, paid: lot.size}
	if renew {
		o.paid, lot.requests = 0, 0
	}
	wanted := lot.demand.inTerm(began, lot.limiter.largestLot(&bucket))
	o.size = max(wanted, o.paid, o.held, minLot)
	lot.demand, lot.state = tally{since: began}, lotRefilling

	lot.shard.mu.Unlock()
	level, ok, err := o.place(lot.limiter)
	lot.shard.mu.Lock()

	if ok && lot.hasLimitOf(&bucket) {
		lot.held, lot.size, lot.level = lot.held+o.size-o.held, o.size, level
	}
	if renew && (ok || lot.held == 0) {
		lot.expires = began + term
	}
	switch {
	case lot.state == lotEnded:
	case !ok && (err != nil || lot.held == 0):
		lot.state = lotStalled
	case !ok:
		lot.state = lotEnded
	case lot.held > lot.size/4:
		lot.state = lotReady
	}
}

// largestLot returns this replica's part of a bucket's allowance.
func (l *Limiter) largestLot(c *store.Charge) int {
	return int(float64(allowanceOf(c)) * float64(renewAfter) / float64(term) / float64(max(l.outage.Replicas(), minHolders)))
}

// giveBack removes the lot, and returns its tokens to the store. It unlocks the shard meanwhile.
func (lot *lot) giveBack(ctx context.Context) error {
	refund := lot.bucket
	refund.Cost, lot.held, lot.state = -lot.held, 0, lotEnded
	lot.timer.Stop()
	var err error
	if refund.Cost < 0 {
		lot.shard.mu.Unlock()
		_, err = lot.limiter.callStore(ctx, []store.Charge{refund}, make([]store.Result, 1))
		lot.shard.mu.Lock()
	}
	if lot.shard.lots[lot.id] == lot {
		delete(lot.shard.lots, lot.id)
	}
	return err
}

// order asks the store to fill a lot.
type order struct {
	bucket store.Charge
	held   int // the tokens in the lot
	paid   int // the size that the allowance has granted for this term
	size   int // the size wanted
}

// place takes the tokens, and returns how many the bucket has left. It lowers the order's size if
// the allowance is short.
func (o *order) place(l *Limiter) (level int, ok bool, err error) {
	tokens, most := o.bucket, allowanceOf(&o.bucket)
	tokens.Reserve = marginOf(&tokens)
	allowance := store.Charge{Name: tokens.Name + "::ahead", Key: tokens.Key, Count: most, Per: term, Burst: most}
	results := make([]store.Result, 2)
	for {
		tokens.Cost, allowance.Cost = o.size-o.held, o.size-o.paid
		charges := []store.Charge{tokens, allowance}
		if allowance.Cost == 0 {
			charges = charges[:1]
		}
		if ok, err = l.callStore(context.Background(), charges, results); ok || err != nil || results[0].Refused {
			return results[0].Remaining + tokens.Reserve, ok, err
		}
		smaller := o.paid + min(results[1].Remaining, allowance.Cost/2)
		if smaller < max(o.held, minLot) || smaller == o.size {
			return 0, false, nil
		}
		o.size = smaller
	}
}

// callStore makes charges that no request waits for, and notes how the store fared.
func (l *Limiter) callStore(ctx context.Context, charges []store.Charge, results []store.Result) (bool, error) {
	ok, err := l.buckets.Charge(ctx, charges, results)
	switch {
	case err != nil && ctx.Err() == nil:
		l.outage.Failed(err)
	case ok:
		l.outage.Worked()
	}
	return ok && err == nil, err
}
