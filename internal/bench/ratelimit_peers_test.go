package bench

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/go-chi/httprate"
	redisrate "github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/sethvargo/go-limiter/httplimit"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	throttledredis "github.com/throttled/throttled/v2/store/goredisstore.v9"
	"github.com/throttled/throttled/v2/store/memstore"
	ulule "github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	ululememory "github.com/ulule/limiter/v3/drivers/store/memory"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/store"
	"github.com/scupper-go/scupper/store/redisstore"
)

// A rateLimiter allows each address count requests in a period, and sends its
// usual headers. The client is nil for those in memory.
type rateLimiter struct {
	name string
	make func(b *testing.B, client *redis.Client, count int, per time.Duration) middleware
}

var memoryLimiters = []rateLimiter{
	{"scupper", func(_ *testing.B, _ *redis.Client, count int, per time.Duration) middleware {
		return scupperLimiter(nil, count, per).Handler
	}},
	{"httprate", func(_ *testing.B, _ *redis.Client, count int, per time.Duration) middleware {
		return httprate.LimitBy(count, per, func(r *http.Request) (string, error) { return httprate.CanonicalizeIP(host(r)), nil })
	}},
	{"ulule", func(_ *testing.B, _ *redis.Client, count int, per time.Duration) middleware {
		return ululeLimiter(ululememory.NewStore(), count, per)
	}},
	{"throttled", func(_ *testing.B, _ *redis.Client, count int, per time.Duration) middleware {
		return throttledLimiter(Must(memstore.NewCtx(0)), count, per) // with no cap, which is its faster mode
	}},
	{"sethvargo", func(b *testing.B, _ *redis.Client, count int, per time.Duration) middleware {
		buckets := Must(memorystore.New(&memorystore.Config{Tokens: uint64(count), Interval: per}))
		b.Cleanup(func() { _ = buckets.Close(context.Background()) })
		return Must(httplimit.NewMiddleware(buckets, httplimit.IPKeyFunc())).Handle
	}},
}

var redisLimiters = []rateLimiter{
	{"scupper", func(b *testing.B, client *redis.Client, count int, per time.Duration) middleware {
		shared := Must(redisstore.New(client, redisstore.Config{}))
		l := scupperLimiter(shared, count, per)
		b.Cleanup(func() {
			_ = shared.Close()
			if failed := l.Stats().StoreErrors; failed > 0 {
				b.Errorf("%d decisions were made without Redis", failed)
			}
		})
		return l.Handler
	}},
	{"redis_rate", redisRateLimiter},
	{"ulule", func(_ *testing.B, client *redis.Client, count int, per time.Duration) middleware {
		return ululeLimiter(Must(ululeredis.NewStore(client)), count, per)
	}},
	{"throttled", func(_ *testing.B, client *redis.Client, count int, per time.Duration) middleware {
		return throttledLimiter(Must(throttledredis.NewCtx(client, "t:")), count, per)
	}},
}

func host(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

func scupperLimiter(buckets store.Buckets, count int, per time.Duration) *ratelimit.Limiter {
	return Must(ratelimit.New(ratelimit.Config{Name: "api", Store: buckets, Rules: []ratelimit.Rule{{Limit: ratelimit.Limit{Count: count, Per: per}}}}))
}

func ululeLimiter(buckets ulule.Store, count int, per time.Duration) middleware {
	return stdlib.NewMiddleware(ulule.New(buckets, ulule.Rate{Limit: int64(count), Period: per}), stdlib.WithKeyGetter(host)).Handler
}

func throttledLimiter(buckets throttled.GCRAStoreCtx, count int, per time.Duration) middleware {
	gcra := Must(throttled.NewGCRARateLimiterCtx(buckets, throttled.RateQuota{MaxRate: throttled.PerDuration(count, per), MaxBurst: count - 1}))
	return (&throttled.HTTPRateLimiterCtx{RateLimiter: gcra, VaryBy: &throttled.VaryBy{Custom: host}}).RateLimit
}

// redis_rate has no middleware, so this is the least one that could be written.
func redisRateLimiter(_ *testing.B, client *redis.Client, count int, per time.Duration) middleware {
	limiter := redisrate.NewLimiter(client)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			result, err := limiter.Allow(r.Context(), host(r), redisrate.Limit{Rate: count, Burst: count, Period: per})
			switch {
			case err != nil:
				w.WriteHeader(http.StatusInternalServerError)
			case result.Allowed == 0:
				w.WriteHeader(http.StatusTooManyRequests)
			default:
				w.Header()["Ratelimit-Remaining"] = []string{strconv.Itoa(result.Remaining)}
				next.ServeHTTP(w, r)
			}
		})
	}
}
