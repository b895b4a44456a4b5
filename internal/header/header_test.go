package header

import (
	"net/http"
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	const junk = -1
	for value, want := range map[string]time.Duration{
		"3": 3 * time.Second, " 0 ": 0, "1.5": 1500 * time.Millisecond, "99999999999999999999999": longestWait,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute, "Mon, 01 Jan 2001 00:00:00 GMT": 0,
		"": junk, "-1": junk, "soon": junk, "1e3": junk, ".": junk, "1.2.3": junk,
	} {
		if got, ok := RetryAfter(http.Header{"Retry-After": {value}}, now); ok != (want != junk) || ok && got != want {
			t.Errorf("RetryAfter(%q) = %v, %v; want %v", value, got, ok, want)
		}
	}
	skewed := http.Header{"Retry-After": {"Mon, 01 Jan 2001 00:00:05 GMT"}, "Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}}
	if got, _ := RetryAfter(skewed, now); got != 5*time.Second {
		t.Errorf("with a skewed clock: %v, want 5s", got)
	}
}

func FuzzRetryAfter(f *testing.F) {
	f.Add("120")
	f.Add("Fri, 31 Dec 9999 23:59:59 GMT")
	f.Fuzz(func(t *testing.T, value string) {
		if wait, _ := RetryAfter(http.Header{"Retry-After": {value}}, time.Now()); wait < 0 || wait > longestWait {
			t.Errorf("RetryAfter(%q) = %v", value, wait)
		}
	})
}
