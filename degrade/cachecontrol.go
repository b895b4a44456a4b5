package degrade

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// directives is what Cache-Control says about keeping a response.
type directives struct {
	public bool
	forbid bool // it may not be stored by a shared cache, or not served stale

	// onError is how old it may be in place of an error, if limited is set.
	limited bool
	onError time.Duration
}

func parseDirectives(lines []string) (d directives) {
	var fresh time.Duration
	for _, line := range lines {
		// A quoted comma can only give rise to a directive that is not there. So one
		// that permits is believed only on a line with no quotes.
		for directive := range strings.SplitSeq(line, ",") {
			name, value, _ := strings.Cut(directive, "=")
			switch strings.ToLower(strings.TrimSpace(name)) {
			case "public":
				d.public = d.public || !strings.Contains(line, `"`)
			case "private", "no-store", "no-cache", "must-revalidate", "proxy-revalidate", "s-maxage":
				d.forbid = true
			case "max-age":
				fresh = seconds(value)
			case "stale-if-error":
				d.limited, d.onError = true, seconds(value)
			}
		}
	}
	d.onError += fresh
	return d
}

func seconds(text string) time.Duration {
	n, _ := strconv.ParseUint(strings.Trim(text, "\" \t"), 10, 31) // junk is 0, and too much the most
	return time.Duration(n) * time.Second
}

// ageOf returns the Age that a response came with. Of a list, the first stands (RFC 9111, 5.1).
func ageOf(h http.Header) time.Duration {
	first, _, _ := strings.Cut(h.Get("Age"), ",")
	return seconds(first)
}

func forbidsStoring(r *http.Request) bool {
	return slices.ContainsFunc(r.Header["Cache-Control"], func(line string) bool { return strings.Contains(strings.ToLower(line), "no-store") })
}
