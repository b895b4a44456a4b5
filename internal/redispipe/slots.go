package redispipe

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	clusterSlots = 16384

	// remapInterval is how long slots that have moved stay in their former lane.
	// Their calls still reach the right server, because the client routes them.
	remapInterval = 10 * time.Second
)

// slotMap gives the lane of each slot of a cluster, or nil if no master has the slot.
//
// The client's own map serves only until this one is loaded. It comes from CLUSTER SHARDS, in which Redis 8
// lists no slots for a dead master, and the client then names any node as their
// owner. CLUSTER SLOTS keeps naming the dead master.
type slotMap [clusterSlots]*lane

// followSlots keeps the slot map up to date until the pipe is closed.
func (p *Pipe) followSlots(cluster *redis.ClusterClient) {
	for {
		_, err := cluster.MasterForKey(p.open, p.prefix) // blocks until the client has its own map
		if err == nil || errors.Is(err, redis.ErrClusterTopologyUnhealthy) {
			p.routable.Store(true)
		}
		if p.loadSlots(cluster) {
			select {
			case <-time.After(remapInterval):
			case <-p.remap:
			case <-p.open.Done():
			}
		}
		if !p.pause() {
			return
		}
	}
}

func (p *Pipe) loadSlots(cluster *redis.ClusterClient) bool {
	load := cluster.Options().ClusterSlots
	if load == nil {
		load = func(ctx context.Context) ([]redis.ClusterSlot, error) {
			return cluster.ClusterSlots(ctx).Result() //nolint:staticcheck // Its successor omits dead masters' slots.
		}
	}
	ranges, err := load(p.open)
	if err != nil {
		return false
	}
	slots := new(slotMap)
	for _, r := range ranges {
		if len(r.Nodes) == 0 {
			continue
		}
		master := p.shard(r.Nodes[0].Addr)
		for slot := max(r.Start, 0); slot <= min(r.End, clusterSlots-1); slot++ {
			slots[slot] = master
		}
	}
	p.slots.Store(slots)
	return true
}

// slotOf is the CRC-16/XMODEM of a key's hash tag, as the cluster specification has it.
func slotOf(key string) uint16 {
	tag := Tag(key)
	var crc uint16
	for i := 1; i < len(tag)-1; i++ {
		crc ^= uint16(tag[i]) << 8
		for range 8 {
			crc = crc<<1 ^ crc>>15*0x1021
		}
	}
	return crc % clusterSlots
}
