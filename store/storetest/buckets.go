package storetest

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

var bucketTests = map[string]func(*testing.T, store.Store){
	"buckets admit the burst and say how long to wait": burstThenWait,
	"buckets refill in the time that they said":        refill,
	"buckets are told apart by name and key":           identity,
	"buckets are charged all or none":                  allOrNone,
	"buckets refund up to full":                        refunds,
	"buckets keep a reserve":                           reserve,
	"buckets lend up to MaxWait":                       lending,
	"buckets keep their level when the limit changes":  limitChange,
	"buckets are exact under concurrency":              concurrentCharges,
	"buckets match a model":                            model,
	"buckets refuse bad charges":                       badCharges,
}

// hourly returns a charge on a bucket that gains one token an hour, which is as
// good as none during a test.
func hourly(key string, burst, cost int) store.Charge {
	return store.Charge{Name: "test", Key: key, Count: 1, Per: time.Hour, Burst: burst, Cost: cost}
}

// expect makes one call, checks its verdict and returns its results.
func expect(t *testing.T, s store.Store, want bool, charges ...store.Charge) []store.Result {
	t.Helper()
	results := make([]store.Result, len(charges))
	ok, err := s.Charge(t.Context(), charges, results)
	check(t, err)
	if ok != want {
		t.Fatalf("Charge(%+v) = %v with %+v, want %v", charges, ok, results, want)
	}
	return results
}

func remaining(t *testing.T, s store.Store, key string, burst int) int {
	t.Helper()
	return expect(t, s, true, hourly(key, burst, 0))[0].Remaining
}

// nearly allows for the time that a test has taken.
func nearly(t *testing.T, what string, got, want time.Duration) {
	t.Helper()
	if got > want || got <= want-time.Minute {
		t.Errorf("%s = %v, want just under %v", what, got, want)
	}
}

func burstThenWait(t *testing.T, s store.Store) {
	for left := 2; left >= 0; left-- {
		result := expect(t, s, true, hourly("k", 3, 1))[0]
		testkit.Equal(t, "Remaining", result.Remaining, left)
		testkit.Equal(t, "Wait", result.Wait, 0)
		nearly(t, "FullAfter", result.FullAfter, time.Duration(3-left)*time.Hour)
	}
	for _, cost := range []int{1, 2, 1} {
		result := expect(t, s, false, hourly("k", 3, cost))[0]
		testkit.Equal(t, "Refused", result.Refused, true)
		nearly(t, "Wait", result.Wait, time.Duration(cost)*time.Hour)
	}
	nearly(t, "a peek's Wait", expect(t, s, true, hourly("k", 3, 0))[0].Wait, time.Hour)
	expect(t, s, false, hourly("new", 3, math.MaxInt))
	testkit.Equal(t, "tokens after a huge charge", remaining(t, s, "new", 3), 3)
}

func refill(t *testing.T, s store.Store) {
	charge, results := []store.Charge{{Name: "test", Count: 3, Per: 250 * time.Millisecond, Burst: 1, Cost: 1}}, make([]store.Result, 1)
	for ok := true; ok; {
		var err error
		ok, err = s.Charge(t.Context(), charge, results)
		check(t, err)
	}
	time.Sleep(results[0].Wait + time.Millisecond)
	expect(t, s, true, charge...)
}

func identity(t *testing.T, s store.Store) {
	long := strings.Repeat("x", 64<<10)
	pairs := [][2]string{
		{"a", "bc"}, {"ab", "c"}, {"bc", "a"}, {"a", ""}, {"", "a"}, {"a", "a"}, {"b", "b"}, {"a:b", "c"}, {"a", "b:c"},
		{"a", "{"}, {"a", "}"}, {"{}", "k"}, {"%7B%7D", "k"}, {"a", "\x00\xff\r\n"}, {"a", long + "1"}, {"a", long + "2"},
	}
	for _, want := range []bool{true, false} {
		for _, pair := range pairs {
			charge := hourly(pair[1], 1, 1)
			charge.Name = pair[0]
			expect(t, s, want, charge)
		}
	}
}

func allOrNone(t *testing.T, s store.Store) {
	for i := range 8 { // enough keys to span the shards of a cluster
		roomy, tight := "roomy"+strconv.Itoa(i), "tight"+strconv.Itoa(i)
		expect(t, s, true, hourly(tight, 1, 1))
		results := expect(t, s, false, hourly(roomy, 5, 1), hourly(tight, 1, 1))
		if results[0].Refused || !results[1].Refused {
			t.Errorf("results = %+v, want only the second refused", results)
		}
		testkit.Equal(t, "tokens in the bucket that did not refuse", remaining(t, s, roomy, 5), 5)
	}
	charges := make([]store.Charge, 64)
	for i := range charges {
		charges[i] = hourly(strconv.Itoa(i), 100, i)
	}
	for i, result := range expect(t, s, true, charges...) {
		testkit.Equal(t, "Remaining", result.Remaining, 100-i)
	}
	expect(t, s, true)
}

func refunds(t *testing.T, s store.Store) {
	expect(t, s, true, hourly("k", 3, 3))
	expect(t, s, false, hourly("k", 3, 1))
	testkit.Equal(t, "Remaining", expect(t, s, true, hourly("k", 3, -1))[0].Remaining, 1)
	expect(t, s, true, hourly("k", 3, 1))
	expect(t, s, false, hourly("k", 3, 1))
	expect(t, s, true, hourly("k", 3, math.MinInt))
	expect(t, s, true, hourly("k", 3, 3))
	expect(t, s, false, hourly("k", 3, 1))
}

func reserve(t *testing.T, s store.Store) {
	modest := hourly("k", 3, 1)
	modest.Reserve = 2
	testkit.Equal(t, "Remaining", expect(t, s, true, modest)[0].Remaining, 0)
	nearly(t, "Wait", expect(t, s, false, modest)[0].Wait, time.Hour)
	expect(t, s, true, hourly("k", 3, 2))
}

func lending(t *testing.T, s store.Store) {
	patient := hourly("k", 1, 1)
	patient.MaxWait = 150 * time.Minute
	testkit.Equal(t, "Wait", expect(t, s, true, patient)[0].Wait, 0)
	nearly(t, "Wait", expect(t, s, true, patient)[0].Wait, time.Hour)
	nearly(t, "Wait", expect(t, s, true, patient)[0].Wait, 2*time.Hour)
	nearly(t, "Wait", expect(t, s, false, patient)[0].Wait, 3*time.Hour)
}

func limitChange(t *testing.T, s store.Store) {
	expect(t, s, true, hourly("half", 10, 5))
	testkit.Equal(t, "tokens in a half-full bucket ten times the size", remaining(t, s, "half", 100), 50)

	expect(t, s, true, hourly("empty", 2, 2))
	slower := hourly("empty", 2, 1)
	slower.Per = 24 * time.Hour
	expect(t, s, false, slower)
	expect(t, s, false, hourly("empty", 20, 1))

	faster := hourly("empty", 2, 1)
	faster.Per = 50 * time.Millisecond
	time.Sleep(expect(t, s, false, faster)[0].Wait + time.Millisecond)
	expect(t, s, true, faster)
}

func concurrentCharges(t *testing.T, s store.Store) {
	var single, paired atomic.Int64
	count := func(admitted *atomic.Int64, charges ...store.Charge) {
		ok, err := s.Charge(t.Context(), charges, make([]store.Result, len(charges)))
		if err != nil {
			t.Error(err)
		} else if ok {
			admitted.Add(1)
		}
	}
	testkit.Parallel(500, func(i int) {
		count(&single, hourly("one", 50, 1))
		pair := []store.Charge{hourly("tight", 50, 1), hourly("roomy", 1000, 1)}
		count(&paired, pair[i%2], pair[1-i%2])
	})
	testkit.Equal(t, "admitted", single.Load(), 50)
	testkit.Equal(t, "admitted to both", paired.Load(), 50)
	testkit.Equal(t, "tokens in the larger bucket", remaining(t, s, "roomy", 1000), 950)
}

func model(t *testing.T, s store.Store) {
	const burst = 10
	random := rand.New(rand.NewPCG(1, 2))
	var used [4]int
	for range 300 {
		keys := random.Perm(len(used))[:1+random.IntN(3)]
		charges, fits := make([]store.Charge, len(keys)), true
		refund := random.IntN(3) == 0
		for i, key := range keys {
			charges[i] = hourly(strconv.Itoa(key), burst, random.IntN(5))
			if refund {
				charges[i].Cost *= -1
			}
			fits = fits && used[key]+charges[i].Cost <= burst
		}
		results := expect(t, s, fits, charges...)
		for i := 0; fits && i < len(keys); i++ {
			used[keys[i]] = max(0, used[keys[i]]+charges[i].Cost)
			testkit.Equal(t, "Remaining", results[i].Remaining, burst-used[keys[i]])
		}
	}
}

func badCharges(t *testing.T, s store.Store) {
	good := hourly("good", 1, 1)
	for field, spoil := range map[string]func(*store.Charge){
		"Count":       func(c *store.Charge) { c.Count = 0 },
		"Per":         func(c *store.Charge) { c.Per = -1 },
		"Burst":       func(c *store.Charge) { c.Burst = 0 },
		"Reserve":     func(c *store.Charge) { c.Reserve = -1 },
		"MaxWait":     func(c *store.Charge) { c.MaxWait = -1 },
		"same bucket": func(c *store.Charge) { *c = good },
	} {
		bad := hourly("bad", 1, 1)
		spoil(&bad)
		_, err := s.Charge(t.Context(), []store.Charge{good, bad}, make([]store.Result, 2))
		testkit.ErrorNames(t, err, field)
	}
	_, err := s.Charge(t.Context(), []store.Charge{good}, nil)
	testkit.ErrorNames(t, err, "results")
	expect(t, s, true, good)
}
