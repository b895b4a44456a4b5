package redisstore

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/store"
)

//go:embed leases.lua
var leasesSource string

var leasesScript = redispipe.NewScript(leasesSource)

// Hold implements [store.Leases].
func (s *Store) Hold(ctx context.Context, lease store.Lease) (store.Occupancy, error) {
	return s.lease(ctx, "hold", lease)
}

// Release implements [store.Leases].
func (s *Store) Release(ctx context.Context, lease store.Lease) error {
	_, err := s.lease(ctx, "release", lease)
	return err
}

func (s *Store) lease(ctx context.Context, action string, lease store.Lease) (store.Occupancy, error) {
	if err := store.CheckLease(lease); err != nil {
		return store.Occupancy{}, err
	}
	return occupancy(s.run(ctx, leasesScript, s.key(leaseKey, lease.Name, lease.Key), action, lease.Holder, lease.Slots, redispipe.Milliseconds(lease.TTL)))
}

func occupancy(reply *redis.Cmd, err error) (store.Occupancy, error) {
	if err != nil {
		return store.Occupancy{}, err
	}
	numbers, err := reply.Int64Slice()
	if err != nil || len(numbers) != 2 {
		return store.Occupancy{}, fmt.Errorf("redisstore: unexpected reply %v", reply.Val())
	}
	return store.Occupancy{Held: numbers[0] == 1, InUse: int(numbers[1])}, nil
}
