package store

import (
	"context"
	"fmt"
	"time"

	"github.com/scupper-go/scupper/internal/digest"
)

// Blocks keeps the clients that an operator has blocked, for every replica to see.
// A console whose store lacks it keeps blocks as switches, which hold far fewer.
type Blocks interface {
	// PutBlock blocks a client of a guard for ttl, up to [MaxTTL]. The client is named
	// by keyfunc.Hash of its key. A ttl of zero lifts the block.
	PutBlock(ctx context.Context, guard, hash string, ttl time.Duration) error

	// BlocksSince returns the blocks that this process has seen change since a cursor,
	// its own changes included, and the next cursor. The first cursor is zero. It does
	// not wait for the network.
	BlocksSince(cursor uint64) (changed []Block, next uint64)
}

// MaxBlocks is the most blocks that a store keeps, counting those lifted in the last day.
const MaxBlocks = 1 << 18

// maxGuardLength bounds the bytes of a block.
const maxGuardLength = 256

// Block is one client of one guard. It has been lifted if Expires has passed.
type Block struct {
	Guard, Hash string
	Expires     time.Time // on this process's clock
}

// CheckBlock reports a call to PutBlock that no store accepts. It is for backends.
func CheckBlock(guard, hash string, ttl time.Duration) error {
	switch {
	case guard == "" || len(guard) > maxGuardLength:
		return fmt.Errorf("store: a block's guard has %d bytes, must have 1 to %d", len(guard), maxGuardLength)
	case len(hash) != digest.Len:
		return fmt.Errorf("store: a block's hash has %d bytes, must have %d", len(hash), digest.Len)
	case ttl < 0 || ttl > MaxTTL:
		return fmt.Errorf("store: a block's ttl is %v, must be 0 to 366 days", ttl)
	}
	return nil
}
