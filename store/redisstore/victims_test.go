package redisstore

import (
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

// addPlaces makes the buckets by which ratelimit.Logins knows places.
func addPlaces(t *testing.T, s *Store, count int) {
	const hours, perCall = 90 * 24, 50
	charges := make([]store.Charge, perCall)
	for call := range count / perCall {
		for i := range charges {
			charges[i] = store.Charge{Name: "logins::place", Key: string(rune(call*perCall + i)), Count: 1, Per: time.Hour, Burst: hours, Cost: hours}
		}
		Equal(t, "charged", Must(charge(s, charges...)), true)
	}
}

func TestAFloodEvictsNoKnownPlaceThoughTheyOutnumberIt(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{MaxKeys: 2000})
	addPlaces(t, s, 1800)
	flood(t, []*Store{s}, "signup", 5120, 1)
	Eventually(t, "the flood is evicted", func() bool { return Must(server.Do("dbsize").Int()) < 3000 })
	Equal(t, "places", countKeys(server, s.prefix+bucketKey+"logins::place"), 1800)
}

func TestKnownPlacesCannotFillRedis(t *testing.T) {
	server := redistest.Start(t)
	s := open(t, server.Client(), Config{MaxKeys: 500})
	addPlaces(t, s, 3000)
	Eventually(t, "the server is near its bound", func() bool { return Must(server.Do("dbsize").Int()) < 1000 })
}
