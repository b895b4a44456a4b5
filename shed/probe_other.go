//go:build !unix

package shed

import "runtime"

// probe measures the run queue alone, where the poller cannot watch a pipe.
type probe struct{}

func newProbe() (*probe, error) { return &probe{}, nil }

func (*probe) roundTrip() { runtime.Gosched() }
