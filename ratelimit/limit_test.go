package ratelimit_test

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

var spellings = map[string][]string{
	"10/s":          {"10/s", "10r/s", "10 rps", "10QPS", " 10 / Second\r\n", "10 per sec", "10 req/s", "10 requests per second", `"10/1s"`, "10\u00a0a second", "\uFEFF10/s", "rate=10r/s;"},
	"10/s burst 15": {"10/s burst 15", "10/S, Burst: 15", "10r/s burst=15 nodelay", "10/s (burst 15)", "10/sec with a burst of 15", "10/s;burst=15"},
	"100/m":         {"100 / Minute", "100r/m", "100 rpm", "100/min", "100/60s", "100 calls in 1 minute"},
	"5/15m":         {"5/15m", "5 per 15 minutes", "5 attempts every 15 mins", "5/0.25h"},
	"5/90m":         {"5/1h30m", "5 per 1 hour 30 minutes", "5/1.5h"},
	"1000/h":        {"1,000/hour", "1 000/hr", "1_000 an hour", "1k/h", "1'000/h"},
	"1500/d":        {"1.5k/day", "1500/24h"},
	"1/2s":          {"0.5/s", ".5 rps", "0.500/s"},
	"5/2s burst 2":  {"2.5/s"},
	"3/250ms":       {"3/250ms", "3 per 250 milliseconds"},
	"1/7d":          {"1/week"},
	"unlimited":     {"Unlimited", "no limit"},
	"deny all":      {"DENY", "deny-all"},
}

func TestParseLimit(t *testing.T) {
	for want, texts := range spellings {
		for _, text := range texts {
			got, err := ratelimit.ParseLimit(text)
			Equal(t, "error", err, nil)
			Equal(t, text, got.String(), want)
		}
	}
	Equal(t, "fields", limit("10/s burst 15"), ratelimit.Limit{Count: 10, Per: time.Second, Burst: 15})
}

func TestParseLimitNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"": "a count and a period", "10": "a count and a period", "-1/s": "a count and a period",
		"0/s": "zero is ambiguous", "off": "zero is ambiguous", "1.000/s": "ambiguous", "1,5/s": "ambiguous",
		"10/month": `"month" is not a unit`, "10/5": "not a period", "10/0s": "Per", "10/s burst 0": "burst", "10/s burst 1.5": "burst",
		"10/s brust 5": "not a period", "99999999999999999999/s": "too large", "1/9999999d": "too large", "2000000000/s": "a nanosecond",
		"5/min 15min": "not a period", "10/1s 5m": "large to small",
		"1/4000d": "10 years", strings.Repeat("1", 500): "longer than",
	} {
		_, err := ratelimit.ParseLimit(text)
		ErrorNames(t, err, cause)
	}
}

func TestLimitInFlagsAndJSON(t *testing.T) {
	var config struct{ Login, Unset ratelimit.Limit }
	flags := flag.NewFlagSet("test", flag.ContinueOnError)
	flags.Var(&config.Login, "login", "")
	Equal(t, "error", flags.Parse([]string{"-login", "5 per 15 minutes"}), nil)
	text, want := Must(json.Marshal(config)), config
	Equal(t, "JSON", string(text), `{"Login":"5/15m","Unset":""}`)
	config.Login = ratelimit.DenyAll
	Equal(t, "error", json.Unmarshal(text, &config), nil)
	Equal(t, "config", config, want)
}

// Whatever parses is a limit that New accepts and that prints as itself.
func FuzzParseLimit(f *testing.F) {
	for _, texts := range spellings {
		for _, text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := ratelimit.ParseLimit(text); err == nil {
			limiter(ratelimit.Rule{Limit: parsed})
			Equal(t, "parsed again", limit(parsed.String()).String(), parsed.String())
		}
	})
}
