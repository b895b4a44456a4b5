package ratelimit

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"
	"sync"
	"time"
)

// maxLimitText is far longer than any limit needs.
const maxLimitText = 200

// ParseLimit reads a limit as people write it, without regard to letter case or
// spacing:
//
//	10/s burst 15     100 / Minute      5/15m     5 per 1h30m     0.5/s
//	10r/s burst=20    10 rps            60 requests a minute      10k/day
//	1,000/hour        unlimited         deny all
//
// A time in place of the count gives a [TimeLimit]:
//
//	60s/min           60 s of work a minute       2h/day burst 10min
//
// "m" is a minute. Months and years vary in length, so give them in days. The
// burst is the bucket's whole size; nginx's "burst=5" admits 6 at once.
func ParseLimit(text string) (Limit, error) {
	limit, err := parseLimit(text)
	if err != nil {
		return Limit{}, fmt.Errorf("ratelimit: limit %.60q: %w", text, err)
	}
	return limit, nil
}

const number = `(?:\d(?:[\d,_. ']*\d)?|\.\d+)`

var (
	limitSyntax = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:rate ?[=:]? ?)?(` + number + ` ?k?) ?` +
			`(?:(?:(?:r|reqs?|requests?|calls?|tokens?|hits?|attempts?|times?) ?)?(?:/|per|an? |every|each|in) ?(.+?)|[rqt]p([smhd]))` +
			`(?:[ ,;(]*(?:with )?(?:a )?burst ?(?:of|size)? ?[=:]? ?(` + number + ` ?k?)\)?)?(?: nodelay)?[ ;.]*$`)
	})
	timeLimitSyntax = sync.OnceValue(func() *regexp.Regexp {
		const length = `((?:` + number + ` ?(?:ms|(?:m|milli)?sec(?:ond)?s?|s|min(?:ute)?s?|m|h(?:ou)?rs?|h|days?|d) ?)+)`
		return regexp.MustCompile(`^` + length + `(?:(?:of )?(?:work|time) ?)?(?:/|per|an? |every|each|in ) ?(.+?)` +
			`(?:[ ,;(]*(?:with )?(?:a )?burst ?(?:of|size)? ?[=:]? ?(.+?)\)?)?[ ;.]*$`)
	})
	periodPart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^ ?(` + number + `)? ?(\pL+)`)
	})
	plainOrGrouped = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[\d_]*|[1-9]\d{0,2}(?:[, ']\d{3})+)(?:\.\d+)?$`)
	})
)

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"ns": time.Nanosecond, "nanosecond": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "microsecond": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day,
	"w": 7 * day, "wk": 7 * day, "week": 7 * day,
}

func parseLimit(text string) (Limit, error) {
	if len(text) > maxLimitText {
		return Limit{}, fmt.Errorf("longer than %d bytes", maxLimitText)
	}
	text = strings.Trim(strings.Join(strings.Fields(strings.ToLower(text)), " "), "\"' \uFEFF")
	switch strings.NewReplacer(" ", "", "-", "", "_", "").Replace(text) {
	case "unlimited", "nolimit":
		return Unlimited, nil
	case "deny", "denyall":
		return DenyAll, nil
	case "0", "off", "none":
		return Limit{}, errZero
	}
	if parts := timeLimitSyntax().FindStringSubmatch(text); parts != nil {
		return parseTimeLimit(parts[1], parts[2], parts[3])
	}
	parts := limitSyntax().FindStringSubmatch(text)
	if parts == nil {
		return Limit{}, errors.New(`want a count and a period, as in "10/s", "100 per minute" or "5/15m burst 10"`)
	}
	count, err := parseCount(parts[1])
	if err != nil {
		return Limit{}, err
	}
	period, err := parsePeriod(parts[2] + parts[3])
	if err != nil {
		return Limit{}, err
	}
	// A fraction of a token becomes whole tokens in a longer period. The burst
	// must not grow with it.
	period.Mul(period, new(big.Rat).SetInt(count.Denom()))
	limit := Limit{Count: wholeInt(count.Num()), Per: time.Duration(wholeInt64(period.Num()))}
	if !count.IsInt() && limit.Count > 1 {
		limit.Burst = max(1, wholeInt(new(big.Int).Quo(count.Num(), count.Denom())))
	}
	if parts[4] != "" {
		burst, err := parseCount(parts[4])
		if err != nil || !burst.IsInt() {
			return Limit{}, errors.New("the burst must be a whole number above zero")
		}
		limit.Burst = wholeInt(burst.Num())
	}
	if limit.Count < 0 || limit.Burst < 0 || limit.Per < 0 || !period.IsInt() {
		return Limit{}, errors.New("a number is too large or too fine")
	}
	return limit, limit.check()
}

func parseTimeLimit(work, per, burst string) (Limit, error) {
	count, err := parseWork(work)
	if err != nil {
		return Limit{}, err
	}
	period, err := parsePeriod(per)
	if err != nil {
		return Limit{}, err
	}
	limit := Limit{Count: count, Per: time.Duration(wholeInt64(period.Num())), timed: true}
	if limit.Per < 0 || !period.IsInt() {
		return Limit{}, errors.New("the period is too long or too fine")
	}
	if burst != "" {
		if limit.Burst, err = parseWork(burst); err != nil {
			return Limit{}, fmt.Errorf("the burst must be a time too: %w", err)
		}
	}
	return limit, limit.check()
}

// parseWork returns the milliseconds in a time of work.
func parseWork(text string) (int, error) {
	text = strings.TrimSpace(text)
	if strings.TrimLeft(text, "0123456789.,_' ") == "m" {
		return 0, fmt.Errorf(`%q could be minutes or millions; write "min", or the number in full`, text)
	}
	length, err := parsePeriod(text)
	if err != nil {
		return 0, err
	}
	length.Quo(length, big.NewRat(int64(time.Millisecond), 1))
	switch {
	case length.Sign() == 0:
		return 0, errZero
	case !length.IsInt() || wholeInt(length.Num()) < 0:
		return 0, fmt.Errorf("%q is too long, or is not whole milliseconds", text)
	}
	return wholeInt(length.Num()), nil
}

var errZero = errors.New(`zero is ambiguous; write "deny all" or "unlimited"`)

func parseCount(text string) (*big.Rat, error) {
	text, thousands := strings.CutSuffix(strings.TrimSpace(text), "k")
	count, err := parseNumber(strings.TrimSpace(text))
	switch {
	case err != nil:
		return nil, err
	case count.Sign() == 0:
		return nil, errZero
	case thousands:
		count.Mul(count, big.NewRat(1000, 1))
	}
	return count, nil
}

// parsePeriod returns the nanoseconds in text such as "minute" or "1h 30m".
func parsePeriod(text string) (*big.Rat, error) {
	total := new(big.Rat)
	for first, larger := true, time.Duration(math.MaxInt64); text != ""; first = false {
		part := periodPart().FindStringSubmatch(text)
		if part == nil || part[1] == "" && (!first || part[0] != text) { // only a lone unit needs no number
			return nil, fmt.Errorf("%q is not a period such as \"15m\" or \"2 hours\"", strings.TrimSpace(text))
		}
		unit, known := units[part[2]]
		if !known {
			unit, known = units[strings.TrimSuffix(part[2], "s")]
		}
		if !known {
			return nil, fmt.Errorf("%q is not a unit; use seconds, minutes, hours, days or weeks", part[2])
		}
		if unit >= larger {
			return nil, errors.New(`the parts of a period go from large to small, as in "1h30m"`)
		}
		larger = unit
		length := big.NewRat(1, 1)
		if part[1] != "" {
			var err error
			if length, err = parseNumber(part[1]); err != nil {
				return nil, err
			}
		}
		total.Add(total, length.Mul(length, big.NewRat(int64(unit), 1)))
		text = text[len(part[0]):]
	}
	return total, nil
}

// parseNumber refuses what different countries would read differently.
func parseNumber(text string) (*big.Rat, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) == 3 && len(whole) <= 3 && strings.Trim(whole, "0") != "" || !plainOrGrouped().MatchString(text) {
		return nil, fmt.Errorf("%q is ambiguous; write a thousand as 1000 and one and a half as 1.5", text)
	}
	digits := strings.NewReplacer(",", "", "_", "", " ", "", "'", "").Replace(whole)
	value, _ := new(big.Rat).SetString(digits + "." + fraction + "0") // decimal digits, by the match above
	return value, nil
}

// wholeInt64 returns n, or -1 if it does not fit.
func wholeInt64(n *big.Int) int64 {
	if !n.IsInt64() {
		return -1
	}
	return n.Int64()
}

func wholeInt(n *big.Int) int {
	if v := wholeInt64(n); v == int64(int(v)) {
		return int(v)
	}
	return -1
}
