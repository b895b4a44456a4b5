package redispipe

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// KeyPrefix returns what every key of a format begins with, given a Config.Prefix.
func KeyPrefix(prefix, formatVersion string) (string, error) {
	if strings.ContainsAny(prefix, "{}") {
		return "", fmt.Errorf("Config.Prefix %q has a brace, which would put every key in one cluster slot", prefix)
	}
	return cmp.Or(strings.TrimSuffix(prefix, ":"), "scupper") + ":" + formatVersion + ":", nil
}

// CheckTimeout reports a Config.Timeout that is too short to be meant.
func CheckTimeout(timeout time.Duration) error {
	if timeout < time.Millisecond {
		return fmt.Errorf("Config.Timeout is %v, must be at least 1ms", timeout)
	}
	return nil
}

// Milliseconds rounds d up, since Redis takes an expiry of zero to mean "now".
func Milliseconds(d time.Duration) int64 { return (d + time.Millisecond - 1).Milliseconds() }
