package store

import (
	"fmt"
	"strings"
)

// Policy says what a guard does while its store is failing.
type Policy uint8

// The outage policies.
const (
	// PolicyLocal decides in this process, on its share of the limit. It is the
	// default.
	PolicyLocal Policy = iota

	// PolicyRefuse answers 503. It suits work too costly to risk.
	PolicyRefuse

	// PolicyAllow lets work through unchecked.
	PolicyAllow
)

// String returns "local", "refuse" or "allow".
func (p Policy) String() string {
	switch p {
	case PolicyLocal:
		return "local"
	case PolicyRefuse:
		return "refuse"
	case PolicyAllow:
		return "allow"
	}
	return fmt.Sprintf("Policy(%d)", uint8(p))
}

// MarshalText returns the policy's name.
func (p Policy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a policy's name in any letter case. It also takes "deny"
// and "fail-closed" for refuse, and "fail-open" for allow.
func (p *Policy) UnmarshalText(text []byte) error {
	switch strings.NewReplacer(" ", "", "-", "", "_", "").Replace(strings.ToLower(strings.TrimSpace(string(text)))) {
	case "local":
		*p = PolicyLocal
	case "refuse", "deny", "reject", "failclosed":
		*p = PolicyRefuse
	case "allow", "failopen":
		*p = PolicyAllow
	default:
		return fmt.Errorf("store: policy %.40q is not local, refuse or allow", text)
	}
	return nil
}
