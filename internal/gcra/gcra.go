// Package gcra is the arithmetic of a token bucket, for every store.
//
// A bucket's whole state is its debt: the nanoseconds until it is full again.
// Debt is a float64 so that rates which do not divide a second stay exact.
package gcra

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Charge mirrors store.Charge.
type Charge struct {
	Name, Key     string
	Count         int
	Per           time.Duration
	Burst         int
	Cost, Reserve int
	MaxWait       time.Duration
}

// Result mirrors store.Result.
type Result struct {
	Refused   bool
	Remaining int
	Wait      time.Duration
	FullAfter time.Duration
}

// maxTokens keeps the arithmetic exact.
const maxTokens = 1e12

// MaxSpan is the longest that a bucket may take to refill, and the longest MaxWait.
const MaxSpan = 10 * 365 * 24 * time.Hour

// MaxCharges is the most buckets that one call may charge.
const MaxCharges = 64

// Check reports why a bucket cannot have this shape.
func Check(count int, per time.Duration, burst int) error {
	switch {
	case count < 1 || int64(count) > maxTokens:
		return fmt.Errorf("Count is %d, must be 1 to 10^12", count)
	case burst < 1 || int64(burst) > maxTokens:
		return fmt.Errorf("Burst is %d, must be 1 to 10^12", burst)
	case per <= 0:
		return fmt.Errorf("Per is %v, must be above zero", per)
	case time.Duration(count) > per:
		return fmt.Errorf("Count is %d in %v, must be at most one a nanosecond", count, per)
	case float64(per)*float64(burst) > float64(MaxSpan)*float64(count):
		return fmt.Errorf("Per is %v, so a burst of %d would take over 10 years to refill", per, burst)
	}
	return nil
}

// Terms is a charge in nanoseconds of debt.
type Terms struct {
	Span    float64 // the debt of an empty bucket
	Price   float64 // what the charge adds to the debt
	Ceiling float64 // the most debt that the charge may leave

	token float64 // the debt of one token
	room  float64 // the most debt that needs no waiting
}

// Set checks c and works out its terms.
func (t *Terms) Set(c *Charge) error {
	if err := Check(c.Count, c.Per, c.Burst); err != nil {
		return fmt.Errorf("store: Charge.%w", err)
	}
	if c.Reserve < 0 || c.MaxWait < 0 || c.MaxWait > MaxSpan {
		return errors.New("store: Charge.Reserve must not be negative, and Charge.MaxWait must be 0 to 10 years")
	}
	t.token = float64(c.Per) / float64(c.Count)
	t.Span = t.token * float64(c.Burst)
	t.Price = t.token * float64(c.Cost)
	// The slack absorbs rounding, so that three thirds fit. It is never earned
	// twice, because the debt keeps it.
	slack := 0.5 + t.Span*1e-14
	t.room = t.Span - t.token*float64(c.Reserve) + slack
	t.Ceiling = t.room + float64(c.MaxWait)
	return nil
}

// Rescale converts a debt run up under another limit, keeping the bucket as full
// as it was. So a change of limit neither grants a burst nor locks anyone out.
func (t *Terms) Rescale(debt, oldSpan float64) float64 { return debt * t.Span / oldSpan }

// Fits reports whether a bucket with this debt can pay.
func (t *Terms) Fits(debt float64) bool { return t.Price <= 0 || debt+t.Price <= t.Ceiling }

// Pay returns the debt after the charge.
func (t *Terms) Pay(debt float64) float64 {
	if debt += t.Price; debt > 0 {
		return debt
	}
	return 0
}

// Report describes a bucket that had the given debt before the call, and that
// has or has not been charged.
func (t *Terms) Report(result *Result, debt float64, paid bool) {
	result.Refused = !paid && !t.Fits(debt)
	wanted := debt + t.Price
	if paid {
		debt = t.Pay(debt)
	}
	if t.Price <= 0 {
		wanted = debt + t.token
	}
	result.Wait = duration(wanted - t.room)
	result.FullAfter = duration(debt - 0.5)
	result.Remaining = 0
	if debt < t.room {
		result.Remaining = int((t.room - debt) / t.token)
	}
}

// duration rounds nanoseconds up, within the range of a Duration.
func duration(ns float64) time.Duration {
	switch {
	case ns <= 0:
		return 0
	case ns >= math.MaxInt64:
		return math.MaxInt64
	}
	return time.Duration(math.Ceil(ns))
}
