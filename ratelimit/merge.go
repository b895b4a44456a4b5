package ratelimit

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// keepLowest leaves one answer where several limiters have described the same thing: that with
// the fewest tokens left or, of equals, the last.
func (style Headers) keepLowest(h http.Header) {
	if style == HeadersLegacy {
		keepLowestLegacy(h)
		return
	}
	quotas, policies := byPolicy(h[quotaName]), byPolicy(h[policyName])
	for i, same := range quotas {
		chosen := lowest(same, remainderOf)
		quotas[i] = same[chosen:]
		for j, terms := range policies {
			if len(terms) == len(same) && samePolicy(terms[0], same[0]) {
				policies[j] = terms[chosen:]
			}
		}
	}
	setFirsts(h, quotaName, quotas)
	setFirsts(h, policyName, policies)
}

func keepLowestLegacy(h http.Header) {
	answers := len(h[legacyRemaining])
	if answers < 2 {
		return
	}
	chosen := lowest(h[legacyRemaining], strings.TrimSpace)
	for _, name := range legacyNames {
		if chosen < len(h[name]) {
			h[name] = h[name][chosen : chosen+1 : chosen+1]
		} else {
			delete(h, name) // the chosen limiter did not send it
		}
	}
}

// lowest returns the index of the last value that holds the least number.
func lowest(values []string, number func(string) string) (index int) {
	least := math.Inf(1)
	for i, value := range values {
		if n, err := strconv.ParseFloat(number(value), 64); err == nil && n <= least {
			index, least = i, n
		}
	}
	return index
}

// byPolicy groups the lines of a header by the policy that they name.
func byPolicy(lines []string) (groups [][]string) {
	for _, line := range lines {
		if i := slices.IndexFunc(groups, func(group []string) bool { return samePolicy(group[0], line) }); i >= 0 {
			groups[i] = append(groups[i], line)
		} else {
			groups = append(groups, []string{line})
		}
	}
	return groups
}

// samePolicy reports whether two lines describe one policy, and nothing else.
func samePolicy(a, b string) bool {
	nameA, restA, _ := strings.Cut(a, ";")
	nameB, restB, _ := strings.Cut(b, ";")
	return a == b || strings.EqualFold(nameA, nameB) && !strings.Contains(restA, ",") && !strings.Contains(restB, ",")
}

func remainderOf(quota string) string {
	_, rest, _ := strings.Cut(quota, ";r=")
	number, _, _ := strings.Cut(rest, ";")
	return number
}

func setFirsts(h http.Header, name string, groups [][]string) {
	if len(groups) == 0 {
		return
	}
	lines := make([]string, len(groups))
	for i, group := range groups {
		lines[i] = group[0]
	}
	h[name] = lines
}
