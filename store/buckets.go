package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scupper-go/scupper/internal/gcra"
)

// Buckets keeps token buckets. A bucket that has never been charged is full.
type Buckets interface {
	// Charge applies all of the charges or none, and reports which. It describes
	// each bucket in the result of the same index. The charges must be for
	// different buckets, 64 at most. Charge keeps neither slice.
	Charge(ctx context.Context, charges []Charge, results []Result) (ok bool, err error)
}

// Charge takes tokens from one bucket.
type Charge struct {
	// Name and Key identify the bucket. Name comes from configuration; Key may be
	// any text, and is stored only as a hash.
	Name, Key string

	// The bucket holds Burst tokens and gains Count of them in each Per. If these
	// differ from the last charge, the bucket keeps its fraction of a full one.
	Count int
	Per   time.Duration
	Burst int

	// Cost is the number of tokens to take. Zero only looks. A negative cost
	// gives tokens back, up to a full bucket.
	Cost int

	// Reserve is the number of tokens that this charge must leave for others.
	Reserve int

	// MaxWait lets the charge take tokens that will only exist this much later.
	// The caller then waits for Result.Wait before using them.
	MaxWait time.Duration
}

// Result describes a bucket after a call. When the call is refused, a store may
// leave the results of the buckets that did not refuse zero.
type Result struct {
	// Refused is true if this bucket could not pay.
	Refused bool

	// Remaining is the number of whole tokens left, above the reserve.
	Remaining int

	// Wait is the time until the bucket has the charge's tokens, or had the cost
	// not been positive, one token.
	Wait time.Duration

	// FullAfter is the time until the bucket is full.
	FullAfter time.Duration
}

// CheckCharges reports a call to [Buckets.Charge] that has too many charges, too
// few results or the same bucket twice. It is for backends.
func CheckCharges(charges []Charge, results []Result) error {
	if len(charges) > gcra.MaxCharges || len(results) < len(charges) {
		return fmt.Errorf("store: %d charges with %d results; a call takes at most %d, each with a result", len(charges), len(results), gcra.MaxCharges)
	}
	for i := range charges {
		for j := range i {
			if charges[i].Name == charges[j].Name && charges[i].Key == charges[j].Key {
				return errors.New("store: two charges in one call are for the same bucket")
			}
		}
	}
	return nil
}
