package client

import "sync/atomic"

// So many of a guard's first requests get a label, and then one in so many.
const firstTrials, trialRate = 32, 128

// Carrier decides which of a guard's requests get a label. A label takes a copy of the request, which
// costs more than most guards do, and is of use only to a guard further in. So only a few requests get one
// until one is used, and then all do. Work with no label counts as that of one more client.
type Carrier struct {
	used   atomic.Bool
	trials atomic.Uint32
}

// Due reports whether a request is to get a label. Its serial may be a count or a random number.
func (c *Carrier) Due(serial uint32) bool {
	if c.used.Load() || serial%trialRate == 0 {
		return true
	}
	if c.trials.Load() >= firstTrials {
		return false
	}
	c.trials.Add(1)
	return true
}
