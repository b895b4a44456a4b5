package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

var (
	yesWords   = []string{"true", "yes", "on", "y", "enabled"}
	noWords    = []string{"false", "no", "off", "n", "disabled"}
	staleNames = []string{string(StaleShared), string(StaleUser), string(StaleOff)}
)

// isOff reports whether text turns a setting off.
func isOff(text string) bool {
	word := fold(text)
	return word == "none" || word == "unlimited" || slices.Contains(noWords, word)
}

func parseText(text string) (string, error) { return text, nil }

func parseBool(text string) (bool, error) {
	word := fold(text)
	if !slices.Contains(yesWords, word) && !slices.Contains(noWords, word) {
		return false, fmt.Errorf("%.60q is unknown; %s", text, suggest(text, "true", "false", "on", "off", "yes", "no"))
	}
	return slices.Contains(yesWords, word), nil
}

func parseLimit(text string) (ratelimit.Limit, error) {
	if isOff(text) {
		return ratelimit.Unlimited, nil
	}
	limit, err := ratelimit.ParseLimit(text)
	if err != nil {
		return ratelimit.Limit{}, errors.New(strings.TrimPrefix(err.Error(), "ratelimit: limit "))
	}
	return limit, nil
}

var (
	bareNumber = regexp.MustCompile(`^\d*\.?\d+$`)
	zeroTime   = regexp.MustCompile(`^[0.]+\s*\pL*$`)
	lengthTime = regexp.MustCompile(`^[\d.].*\pL$`)
)

func parseTimeout(text string) (time.Duration, error) {
	switch {
	case isOff(text):
		return Off, nil
	case zeroTime.MatchString(text):
		return 0, errors.New(`zero is ambiguous; write "off" for no timeout`)
	case bareNumber.MatchString(text):
		return 0, fmt.Errorf("%.20s is ambiguous without a unit; write %.20[1]ss or %.20[1]sms", text)
	}
	// A timeout is spelt as the period of a limit is.
	limit, err := ratelimit.ParseLimit("1/" + text)
	if err != nil || !lengthTime.MatchString(text) {
		return 0, fmt.Errorf(`%.60q is not a time such as "2s", "500ms" or "1m 30s", or "off"`, text)
	}
	return limit.Per, nil
}

func parseWhole(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSuffix(strings.ReplaceAll(text, "_", ""), ".0"))
	if err != nil || n < 0 {
		return 0, fmt.Errorf("%.60q is not a whole number in plain digits, such as 20", text)
	}
	return n, nil
}

// parseCount returns a parser of numbers above zero, for which "off" gives off.
func parseCount(off int) func(string) (int, error) {
	return func(text string) (int, error) {
		if isOff(text) {
			return off, nil
		}
		n, err := parseWhole(text)
		if err == nil && n == 0 {
			return 0, errors.New(`zero is ambiguous; write "off", or at least 1`)
		}
		return n, err
	}
}

func parsePriority(text string) (scupper.Priority, error) {
	var names []string
	for p := scupper.PriorityBackground; p <= scupper.PriorityCritical; p++ {
		if p.String() == fold(text) {
			return p, nil
		}
		names = append(names, p.String())
	}
	return 0, fmt.Errorf("%.60q is unknown; %s", text, suggest(text, names...))
}

// parseStale leaves an unknown word for the check to report.
func parseStale(text string) (Stale, error) {
	switch word := fold(text); {
	case isOff(text):
		return StaleOff, nil
	case slices.Contains(yesWords, word):
		return "", fmt.Errorf(`%q is ambiguous; write "shared" if everyone may see one copy, or else "user"`, text)
	case slices.Contains(staleNames, word):
		return Stale(word), nil
	}
	return Stale(text), nil
}

func parseRoute(text string) (string, error) {
	name, _, err := naming(routeNaming).read(text)
	return name, err
}

func parseNetworks(text string) ([]netip.Prefix, error) {
	prefixes, err := keyfunc.ParseNetworks(text)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "keyfunc: "))
	}
	return prefixes, nil
}

func parseStatuses(text string) ([]int, error) {
	var statuses []int
	for word := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		status, err := parseWhole(word)
		if err != nil {
			return nil, fmt.Errorf("%.60q is not a status such as 401", word)
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// optional makes a parser for a field whose nil means that it is inherited.
func optional[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}
}
