package ratelimit_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

func TestAllowPeekRefundReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := limiter(ratelimit.Rule{Name: "ip", Limit: limit("10/10s")}, ratelimit.Rule{Name: "account", Limit: limit("2/2s")})
		ctx, ip, account := t.Context(), ratelimit.Claim{Rule: "ip", Key: "a", Cost: 3}, ratelimit.Claim{Rule: "account", Key: "ann"}
		Equal(t, "first", l.Allow(ctx, ip, account), nil)
		Equal(t, "second", l.Allow(ctx, ip, account), nil)
		rej, _ := errors.AsType[*scupper.Rejection](l.Allow(ctx, ip, account))
		Equal(t, "third", *rej, scupper.Rejection{Guard: "ratelimit", Rule: "account", Reason: scupper.ReasonRateLimited, Status: 429, RetryAfter: time.Second})

		Equal(t, "tokens", Must(l.Peek(ctx, ip)).Remaining, 4)
		Equal(t, "quota", Must(l.Peek(ctx, account)), ratelimit.Quota{Limit: limit("2/2s burst 2"), RetryAfter: time.Second, FullAfter: 2 * time.Second})
		Equal(t, "refund", l.Refund(ctx, ip), nil)
		Equal(t, "tokens after a refund", Must(l.Peek(ctx, ip)).Remaining, 7)
		Equal(t, "reset", l.Reset(ctx, account), nil)
		Equal(t, "tokens after a reset", Must(l.Peek(ctx, account)).Remaining, 2)

		Equal(t, "a claim on every rule", l.Allow(ctx, ratelimit.Claim{Key: "b", Cost: 2}), nil)
		Equal(t, "again", ReasonOf(l.Allow(ctx, ratelimit.Claim{Key: "b"})), scupper.ReasonRateLimited)
		Equal(t, "on another plan", l.Allow(ctx, ratelimit.Claim{Key: "b", Limit: ratelimit.Unlimited}), nil)
	})
}

func TestBadClaimsAreErrorsAndNoOutage(t *testing.T) {
	l := limiter(ratelimit.Rule{Limit: limit("1/h")})
	for cause, claims := range map[string][]ratelimit.Claim{
		"no rule applies": nil, "typo": {{Rule: "typo"}}, "Claim.Cost": {{Cost: -1}},
		"Claim.Limit.Per": {{Limit: ratelimit.Limit{Count: 1}}}, "same bucket": {{Key: "a"}, {Key: "a"}},
	} {
		ErrorNames(t, l.Allow(t.Context(), claims...), cause)
	}
	Equal(t, "store errors", l.Stats().StoreErrors, 0)
}

func TestBlockTakesAKeyThatIsItselfAHash(t *testing.T) {
	l := Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("10/s")}}}))
	claim := ratelimit.Claim{Key: keyfunc.Hash("token")}
	Equal(t, "error", l.Block(claim.Key, time.Hour), nil)
	Equal(t, "blocked", ReasonOf(l.Allow(t.Context(), claim)), scupper.ReasonDenied)
	Equal(t, "error", l.Block(claim.Key, 0), nil)
	Equal(t, "lifted", l.Allow(t.Context(), claim), nil)
}
