package ratelimit

import (
	"context"
	"math"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/gcra"
	"github.com/scupper-go/scupper/store"
)

const (
	// A default deposit is the burst divided by one of these, so that many requests can start at once.
	// A key gets more than a browser needs, and a ceiling enough for everyone's requests together.
	depositsPerKey, depositsPerCeiling = 20, 200

	// A debt is cut to a day, or to this many bursts if they take longer, so that an absurd report
	// does not shut a key out for good.
	maxDebtBursts = 10

	// maxUsed is far more than any bucket can owe, and far from overflow.
	maxUsed = 1 << 60
)

// account is what one piece of work has used and paid under one rule that charges afterwards.
// While the work runs it has paid for more than it has used, so a process that stops owes nothing.
type account struct {
	item
	ownLimit   bool // the plan was the rule's own
	used, paid int64
	paidUnder  int // the burst at the latest charge
	reported   bool
	unwatch    func() // ends the watch for an overdue deposit; nil under a limit of time

	sent       <-chan struct{} // is closed once the latest payment is made; nil if none went in the background
	inFallback bool            // the latest charge went to the fallback bucket; only the payment in progress uses this
}

// meters reports whether the rule charges afterwards under a plan.
func (r *rule) meters(p *plan) bool { return p.timed || r.Meter != "" }

func (it *item) metered() bool { return it.rule.meters(it.plan) }

// deposit returns what work pays before it runs, given an estimate of its cost or zero.
func (it *item) deposit(estimate int) int {
	switch {
	case estimate > 0:
		return min(estimate, it.plan.Burst)
	case it.rule.Global:
		return max(1, it.plan.Burst/depositsPerCeiling)
	}
	return max(1, it.plan.Burst/depositsPerKey)
}

// open starts an account. During an outage its deposit did not go to the Store.
func (l *Limiter) open(a *account, paidTo store.Buckets) {
	switch {
	case paidTo == nil:
		a.paid = 0
	case l.config.Store != nil && paidTo == store.Buckets(l.local):
		a.inFallback = true
		a.paid = min(a.paid, int64(a.rule.fallbackFor(a.plan, l.outage.Replicas()).Burst))
	}
	if !a.plan.timed {
		a.unwatch = l.overdue.watch(a)
	}
}

// renew pays for what running work has used and takes a new deposit, if the last one is used up.
func (l *Limiter) renew(a *account) {
	if a.used >= a.paid {
		l.payUpTo(a, a.used+int64(a.deposit(0)))
	}
}

// payUpTo charges or refunds the difference between a total and what the account has paid.
// Its payments reach the store in order.
func (l *Limiter) payUpTo(a *account, total int64) {
	cost := int(max(min(total-a.paid, math.MaxInt), -math.MaxInt))
	if cost == 0 {
		return
	}
	a.paid = total
	it := l.latest(a)
	if cost > 0 {
		a.paidUnder = it.plan.Burst
	} else {
		cost = sameShare(cost, a.paidUnder, it.plan.Burst)
	}
	if _, quick := l.buckets.(*store.Memory); quick {
		l.transfer(a, it, cost)
		return
	}
	charges, earlier := make([]store.Charge, 1), a.sent
	it.fill(&charges[0], cost, scupper.PriorityNormal)
	a.sent = l.sendSoon(charges, func() {
		if earlier != nil {
			<-earlier
		}
		l.transfer(a, it, cost)
	})
}

// latest returns an account's item under the limit now in force, if that still counts the same thing.
func (l *Limiter) latest(a *account) item {
	if r := l.rules.Load().byName[a.rule.Name]; r != nil && a.ownLimit && r.Meter == a.rule.Meter {
		if p := r.own.Load(); p.special == 0 && p.timed == a.plan.timed {
			return item{rule: r, plan: p, key: a.key}
		}
	}
	return a.item
}

// transfer makes one payment. A charge that the Store fails to take goes to the fallback bucket, and
// a refund goes where the last charge went.
func (l *Limiter) transfer(a *account, it item, cost int) {
	if cost > 0 || !a.inFallback {
		err := it.overdraw(l.buckets, cost)
		if err != nil {
			l.outage.Failed(err)
		}
		a.inFallback = err != nil && cost > 0
	}
	if !a.inFallback || l.config.Outage != store.PolicyLocal {
		return
	}
	it.plan = it.rule.fallbackFor(it.plan, l.outage.Replicas())
	if it.plan.special == 0 {
		_ = it.overdraw(l.local, cost) // fails only on a bad limit
	}
}

// overdraw charges a bucket whether or not it has the tokens, up to the longest debt.
func (it *item) overdraw(buckets store.Buckets, cost int) error {
	refill, token := float64(it.plan.refillTime()), float64(it.plan.Per)/float64(it.plan.Count)
	longest := min(max(float64(day), maxDebtBursts*refill), float64(gcra.MaxSpan))
	if most := (longest + refill) / token; float64(cost) > most {
		cost = int(most)
	}
	charges, results := make([]store.Charge, 1), make([]store.Result, 1)
	for cost != 0 {
		it.fill(&charges[0], cost, scupper.PriorityNormal)
		charges[0].Reserve, charges[0].MaxWait = 0, time.Duration(longest)
		if ok, err := buckets.Charge(context.Background(), charges, results); ok || err != nil {
			return err
		}
		excess := math.Ceil((float64(results[0].Wait) - longest) / token)
		if excess < 1 || excess >= float64(cost) {
			break
		}
		cost -= int(excess)
	}
	return nil
}
