package redisstore

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"math"

	"github.com/scupper-go/scupper/internal/gcra"
	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/store"
)

//go:embed buckets.lua
var bucketsSource string

var bucketsScript = redispipe.NewScript(bucketsSource)

// The bytes that one charge takes in the script's input and output.
const inputSize, outputSize = 25, 8

// bill is one charge on its way to Redis and back.
type bill struct {
	gcra.Terms
	memo memo
	key  string

	leader  int               // the first bill of those sent in one call with it
	pending redispipe.Pending // that call, on the leader
	known   bool              // debt has been learnt
	debt    float64           // before the charge
	paid    bool
}

// Charge implements [store.Buckets].
//
// On a cluster, the buckets of one key are charged atomically and those of
// different keys separately. If one refuses or fails, the others are refunded, so
// nothing is over-admitted, but for a moment they may refuse someone else.
func (s *Store) Charge(ctx context.Context, charges []store.Charge, results []store.Result) (bool, error) {
	if err := store.CheckCharges(charges, results); err != nil {
		return false, err
	}
	var usual [2]bill
	bills := append(usual[:0], make([]bill, len(charges))...)
	now, refused := s.now(), false
	for i := range bills {
		b := &bills[i]
		if err := b.Set((*gcra.Charge)(&charges[i])); err != nil {
			return false, err
		}
		b.memo = s.refusals.recall(charges[i].Name, charges[i].Key)
		if b.memo.fresh(now) {
			b.debt, b.known = b.memo.refuses(&b.Terms, now)
			refused = refused || b.known
		}
	}
	var err error
	if !refused && len(bills) > 0 {
		if err = ctx.Err(); err != nil {
			return false, err
		}
		for i := range bills {
			bills[i].key = s.key(bucketKey, charges[i].Name, charges[i].Key)
		}
		refused, err = s.settle(ctx, bills)
		err = s.finish(ctx, now, err)
		if made := newBuckets(bills); made > 0 && !refused {
			if due := s.evictor.added(made); due && err == nil {
				s.evictor.await(ctx, now)
			}
		}
	}
	if err != nil && !refused {
		return false, err
	}
	for i := range bills {
		results[i] = store.Result{}
		if b := &bills[i]; b.known {
			b.Report((*gcra.Result)(&results[i]), b.debt, !refused)
		}
	}
	return !refused, nil
}

// newBuckets counts the bills that may have added a key. Those that failed are among
// them, so that a server which is already full is swept too.
func newBuckets(bills []bill) (count int) {
	for i := range bills {
		if bills[i].debt == 0 && bills[i].Price > 0 {
			count++
		}
	}
	return count
}

// settle charges the bills in Redis. A refusal can come with an error, from
// another shard or because it was only remembered, and stands all the same.
func (s *Store) settle(ctx context.Context, bills []bill) (refused bool, err error) {
	err = s.exchange(ctx, bills)
	for i := range bills {
		switch b := &bills[i]; {
		case b.Price < 0:
			s.refusals.forget(b.memo)
		case !b.known: // a client that was refused stays so through an outage
			b.debt, b.known = b.memo.refuses(&b.Terms, s.now())
			refused = refused || b.known
		case !b.Fits(b.debt):
			s.refusals.remember(b.memo, &b.Terms, b.debt, s.now())
			refused = true
		case b.paid && b.memo.span != 0: // keep what is remembered up to date
			s.refusals.remember(b.memo, &b.Terms, b.Pay(b.debt), s.now())
		}
	}
	if refused || err != nil {
		s.refund(bills)
	}
	return refused, err
}

// refund undoes the parts of a call that were paid. If that fails they stay
// charged, which errs on the safe side.
func (s *Store) refund(bills []bill) {
	var refunds []bill
	for _, b := range bills {
		if b.paid && b.Price > 0 {
			b.Price = -b.Price
			refunds = append(refunds, b)
		}
	}
	_ = s.exchange(context.Background(), refunds)
	for i := range refunds {
		s.refusals.forget(refunds[i].memo)
	}
}

// exchange sends the bills, in one call for each slot and all at once.
func (s *Store) exchange(ctx context.Context, bills []bill) (failure error) {
	oneSlot := s.pipe.OneSlot()
	for i := range bills {
		b := &bills[i]
		b.leader = 0
		for !oneSlot && redispipe.Tag(bills[b.leader].key) != redispipe.Tag(b.key) {
			b.leader++
		}
		if b.leader > 0 {
			// Seen through, so that no part is left paid for a caller who has gone.
			ctx = context.Background()
		}
	}
	for i := range bills {
		if bills[i].leader == i {
			bills[i].pending = s.send(bills, i)
		}
	}
	for i := range bills {
		if bills[i].leader == i {
			failure = cmp.Or(receive(ctx, bills, i), failure)
		}
	}
	return failure
}

func (s *Store) send(bills []bill, leader int) redispipe.Pending {
	var (
		usualKeys  [4]string
		usualInput [4 * inputSize]byte
	)
	keys, input := usualKeys[:0], usualInput[:0]
	for i := range bills {
		if b := &bills[i]; b.leader == leader {
			keys = append(keys, b.key)
			for _, number := range [...]float64{b.Span, b.Price, b.Ceiling} {
				input = binary.LittleEndian.AppendUint64(input, math.Float64bits(number))
			}
			input = append(input, 0)
		}
	}
	input[len(input)-1] = 1
	return s.pipe.Join(bucketsScript, keys, input, len(keys)*outputSize)
}

func receive(ctx context.Context, bills []bill, leader int) error {
	output, err := bills[leader].pending.Wait(ctx)
	if err != nil {
		return err
	}
	paid := true
	for i := range bills {
		if b := &bills[i]; b.leader == leader {
			b.debt, b.known = math.Float64frombits(binary.LittleEndian.Uint64([]byte(output[:outputSize]))), true
			output, paid = output[outputSize:], paid && b.Fits(b.debt)
		}
	}
	for i := range bills {
		if b := &bills[i]; b.leader == leader {
			b.paid = paid
		}
	}
	return nil
}
