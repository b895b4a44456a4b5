package breaker

import "github.com/scupper-go/scupper"

// State is the state of a circuit.
type State uint8

// The states.
const (
	StateClosed       State = iota // calls go through
	StateOpen                      // calls are refused for a time
	StateHalfOpen                  // a few probes go through
	StateForcedOpen                // calls are refused until Reset
	StateForcedClosed              // calls go through, unjudged, until Reset
)

// String returns the state's name, such as "half_open".
func (s State) String() string {
	return [...]string{"closed", "open", "half_open", "forced_open", "forced_closed", "unknown"}[min(s, StateForcedClosed+1)]
}

// MarshalText returns the state's name.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// eventName is the name in events, where every guard's resting state is "normal".
func (s State) eventName() string {
	if s == StateClosed {
		return scupper.StateNormal
	}
	return s.String()
}
