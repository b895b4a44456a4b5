package bulkhead

import "sync/atomic"

// lane is one stripe of a gate. Claims on one core tend to use one lane, and so share no memory with the rest.
type lane struct {
	_     [120]byte
	state atomic.Int64
}

// laneState is three counts in one word: from the top, a lane's passes, its places and its work in progress.
type laneState int64

const (
	onePlace      = 1 << 24
	onePass       = 1 << 48
	maxLanePlaces = onePlace - 1
)

func (s laneState) passes() int  { return int(s / onePass) }
func (s laneState) places() int  { return int(s % onePass / onePlace) }
func (s laneState) working() int { return int(s % onePlace) }

// taken returns how many places the lane keeps from others. Its work may outlast its places.
func (s laneState) taken() int { return max(s.places(), s.working()) }

func (l *lane) load() laneState { return laneState(l.state.Load()) }

// enter takes a place with a pass, if it can.
func (l *lane) enter() bool {
	for {
		state := l.load()
		if state < onePass || state.working() >= state.places() {
			return false
		}
		if l.state.CompareAndSwap(int64(state), int64(state-onePass+1)) {
			return true
		}
	}
}

func (l *lane) leave() { l.state.Add(-1) }
