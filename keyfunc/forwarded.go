package keyfunc

import "strings"

// cutLastForwarded splits the last element from a Forwarded line (RFC 7239) and
// returns its "for" value: "" if the element is empty, and "unknown" if it does
// not have exactly one.
func cutLastForwarded(line string) (rest, entry string) {
	rest, element := cutLastUnquoted(line, ',')
	if element == "" {
		return rest, ""
	}
	found := 0
	for element != "" {
		var pair string
		element, pair = cutLastUnquoted(element, ';')
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(strings.TrimSpace(name), "for") {
			entry = strings.Trim(value, "\" \t")
			found++
		}
	}
	if found != 1 || entry == "" {
		return rest, "unknown"
	}
	return rest, entry
}

// cutLastUnquoted splits s at its last separator outside a quoted string. It
// reads from the right, so a quote that the client left open cannot swallow
// what the proxies added after it.
func cutLastUnquoted(s string, separator byte) (rest, last string) {
	quoted := false
	for i := len(s) - 1; i >= 0; i-- {
		switch {
		case s[i] == '"' && (!quoted || i == 0 || s[i-1] != '\\'):
			quoted = !quoted
		case s[i] == separator && !quoted:
			return s[:i], strings.TrimSpace(s[i+1:])
		}
	}
	return "", strings.TrimSpace(s)
}
