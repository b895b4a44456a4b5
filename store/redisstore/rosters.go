package redisstore

import (
	"context"
	_ "embed"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/store"
)

//go:embed rosters.lua
var rostersSource string

var rostersScript = redispipe.NewScript(rostersSource)

// memberBytes is about what a member of a roster takes in Redis.
const memberBytes = 120

// Enrol implements [store.Rosters]. A roster takes at most a sixteenth of Redis's maxmemory.
func (s *Store) Enrol(ctx context.Context, roster string, members []uint64, ttl time.Duration) error {
	if err := store.CheckEnrolment(members, ttl); err != nil {
		return err
	}
	var packed []byte
	for _, member := range members {
		packed = binary.BigEndian.AppendUint64(packed, member)
	}
	_, err := s.run(ctx, rostersScript, s.key(rosterKey, roster, ""), "enrol", s.evictor.fitting(store.MaxRoster, 16*memberBytes), redispipe.Milliseconds(ttl), string(packed))
	return err
}

// Enrolled implements [store.Rosters].
func (s *Store) Enrolled(ctx context.Context, roster string, cursor int64) (members []uint64, next int64, err error) {
	reply, err := s.run(ctx, rostersScript, s.key(rosterKey, roster, ""), "read", store.RosterPage, cursor)
	if err != nil {
		return nil, cursor, err
	}
	var packed string
	fields, _ := reply.Slice()
	if len(fields) == 2 {
		packed, _ = fields[0].(string)
		next, _ = fields[1].(int64)
	}
	if len(fields) != 2 || len(packed)%8 != 0 {
		return nil, cursor, fmt.Errorf("redisstore: unexpected reply %.80v", reply.Val())
	}
	for member := range slices.Chunk([]byte(packed), 8) {
		members = append(members, binary.BigEndian.Uint64(member))
	}
	return members, next, nil
}
