package redisstore

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/oracle"
	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

// movableClock runs the real script on a real server, but with TIME read from a
// key. Expiry, which would follow the real clock, is noted and not applied.
const movableClock = `
local real = redis
local redis = {call = function(command, ...)
  if command == 'TIME' then
    return real.call('HMGET', 'clock', 's', 'us')
  elseif command == 'SET' then
    local key, value, _, ttl = ...
    return real.call('MSET', key, value, 'ttl', ttl)
  end
  return real.call(command, ...)
end}
`

// withMovableClock must not be used by parallel tests.
func withMovableClock(t *testing.T) (*redistest.Server, *Store, func(time.Duration)) {
	original := bucketsScript
	bucketsScript = redispipe.NewScript(movableClock + bucketsSource)
	t.Cleanup(func() { bucketsScript = original })

	server := redistest.Start(t)
	s, now := open(t, server.Client(), Config{}), time.Unix(1_800_000_000, 0)
	advance := func(d time.Duration) {
		now = now.Add(d)
		server.Do("hset", "clock", "s", now.Unix(), "us", now.Nanosecond()/1000)
	}
	advance(0)
	return server, s, advance
}

// forgetful is a store whose refusals, which age on the real clock, are not kept.
type forgetful struct{ *Store }

func (f forgetful) Charge(ctx context.Context, charges []store.Charge, results []store.Result) (bool, error) {
	f.refusals.forget(f.refusals.recall(charges[0].Name, charges[0].Key))
	return f.Store.Charge(ctx, charges, results)
}

func TestMatchesXTimeRate(t *testing.T) {
	_, s, advance := withMovableClock(t)
	oracle.Compare(t, forgetful{s}, 50, advance)
}

func TestClockThatJumpsBackCreatesNoTokens(t *testing.T) {
	_, s, advance := withMovableClock(t)
	admitted := 0
	for i := range 1000 {
		charges := []store.Charge{{Name: "test", Count: 10, Per: time.Second, Burst: 10, Cost: 1}}
		if Must(forgetful{s}.Charge(t.Context(), charges, make([]store.Result, 1))) {
			admitted++
		}
		advance(time.Duration(1-i%2*2) * time.Second)
	}
	if admitted < 10 || admitted > 20 {
		t.Errorf("admitted %d, want 10 to 20", admitted)
	}
}

func TestTTLIsTheRefillTimeRoundedUp(t *testing.T) {
	server, s, _ := withMovableClock(t)
	for count, want := range map[int]string{3: "334", 4: "250", 1_000_000: "1"} {
		Must(charge(s, store.Charge{Name: "test", Key: strconv.Itoa(count), Count: count, Per: time.Second, Burst: 1, Cost: 1}))
		Equal(t, "TTL", Must(server.Do("get", "ttl").Text()), want)
	}
}

func TestInstancesWithDifferentClocksShareOneBurst(t *testing.T) {
	server := redistest.Start(t)
	ahead := Must(newStore(server.Client(), Config{Timeout: 10 * time.Second}, time.Now().Add(-10*time.Hour)))
	defer ahead.Close()
	stores := []*Store{open(t, server.Client(), Config{}), ahead}
	for i := range 12 {
		Equal(t, "admitted", Must(charge(stores[i%2], hourly("k", 4, 1))), i < 4)
	}
}
