package ratelimit

import (
	"math/big"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/internal/header"
	"github.com/scupper-go/scupper/store"
)

// Headers chooses how a Handler tells clients about their limits. A refusal
// describes only the rules that refused. Shadow and Global rules are never
// described, and rules with ChargeIf only when they refuse.
type Headers uint8

// The choices for Config.Headers.
const (
	// HeadersIETF sends RateLimit and RateLimit-Policy, one member for each rule,
	// as in draft-ietf-httpapi-ratelimit-headers-10 and -11. Stacked limiters and a
	// proxy's upstream add theirs; of two members with one name, the lower stays.
	HeadersIETF Headers = iota

	// HeadersLegacy sends X-RateLimit-Limit, -Remaining and -Reset (in Unix
	// seconds) for the rule with the fewest tokens left, across stacked limiters
	// and a proxy's upstream.
	HeadersLegacy

	// HeadersNone sends only Retry-After, on a refusal.
	HeadersNone
)

const (
	policyName, quotaName = "Ratelimit-Policy", "Ratelimit"

	legacyLimit, legacyRemaining, legacyReset = "X-Ratelimit-Limit", "X-Ratelimit-Remaining", "X-Ratelimit-Reset"
)

var (
	ietfNames   = []string{policyName, quotaName}
	legacyNames = []string{legacyLimit, legacyRemaining, legacyReset}
)

func (style Headers) names() []string {
	if style == HeadersLegacy {
		return legacyNames
	}
	return ietfNames
}

func (style Headers) write(w http.ResponseWriter, d *decision) {
	t := &d.enforced
	for i := range t.results {
		it, result := &t.items[i], &t.results[i]
		if !it.rule.Global && (result.Refused || t.reason == 0 && it.rule.ChargeIf == nil) {
			style.describe(w, &d.values, it, result)
		}
	}
}

func (style Headers) describe(w http.ResponseWriter, slab *header.Slab, it *item, result *store.Result) {
	reset := result.FullAfter
	if result.Refused {
		reset = result.Wait // never later than Retry-After
	}
	switch style {
	case HeadersIETF:
		h, values := w.Header(), slab.Take(2)
		values[0], values[1] = it.plan.policy, it.rule.quotas.text(it.rule.Name, result.Remaining, header.Seconds(reset))
		if len(h) == 0 || len(h[policyName])+len(h[quotaName]) == 0 {
			h[policyName], h[quotaName] = values[:1:1], values[1:]
			return
		}
		repeated := slices.ContainsFunc(h[quotaName], func(earlier string) bool { return samePolicy(earlier, values[1]) })
		h[policyName], h[quotaName] = slices.Concat(h[policyName], values[:1]), slices.Concat(h[quotaName], values[1:])
		if repeated {
			style.keepLowest(h)
		}
	case HeadersLegacy:
		writeLegacy(w.Header(), slab, it.plan, result, reset)
	case HeadersNone:
	}
}

func writeLegacy(h http.Header, slab *header.Slab, p *plan, result *store.Result, reset time.Duration) {
	if earlier := h[legacyRemaining]; len(earlier) > 0 && !result.Refused {
		if n, err := strconv.Atoi(earlier[0]); err == nil && n <= result.Remaining {
			return
		}
	}
	values := slab.Take(3)
	values[0], values[1] = p.count, header.Decimal(int64(result.Remaining))
	values[2] = header.Decimal(time.Now().Add(reset + time.Second - 1).Unix())
	h[legacyLimit], h[legacyRemaining], h[legacyReset] = values[:1:1], values[1:2:2], values[2:]
}

// policyHeaders returns the values of RateLimit-Policy and X-RateLimit-Limit.
func policyHeaders(name string, limit Limit) (policy, count string) {
	// The window must be whole seconds, so 5 in 250 ms is sent as 20 in 1 s. A
	// Structured Field integer has at most 15 digits.
	const largest = 999_999_999_999_999
	window := big.NewRat(int64(limit.Per), int64(time.Second))
	quota, scale := int64(limit.Count), window.Denom().Int64()
	text := `"` + name + `";q=`
	if quota <= largest/scale && window.Num().Int64() <= largest {
		text += strconv.FormatInt(quota*scale, 10) + ";w=" + window.Num().String()
	} else {
		text += strconv.FormatInt(quota, 10)
	}
	return text, strconv.Itoa(limit.Count)
}

// quotaCache keeps a rule's recent RateLimit values. Most clients are near a full
// bucket or an empty one, so few values are ever in use.
type quotaCache struct {
	slots atomic.Pointer[quotaSlots] // nil until the rule is first described
}

type quotaSlots [256]atomic.Pointer[quota]

type quota struct {
	remaining int
	seconds   int64
	text      string
}

func (c *quotaCache) text(name string, remaining int, seconds int64) string {
	slots := c.slots.Load()
	if slots == nil {
		slots = new(quotaSlots)
		c.slots.Store(slots)
	}
	slot := &slots[(uint64(remaining)+uint64(seconds)*67)%uint64(len(slots))]
	q := slot.Load()
	if q == nil || q.remaining != remaining || q.seconds != seconds {
		var buf [128]byte
		text := append(append(append(buf[:0], '"'), name...), `";r=`...)
		text = append(strconv.AppendInt(text, int64(remaining), 10), ";t="...)
		q = &quota{remaining, seconds, string(strconv.AppendInt(text, seconds, 10))}
		slot.Store(q)
	}
	return q.text
}
