//go:build unix

package shed

import (
	"os"
	"syscall"
)

// probe measures the way that a new request comes in: through the runtime's
// network poller and then its run queue. The pipe is closed when it is collected.
type probe struct {
	reader syscall.RawConn
	writer *os.File
}

func newProbe() (*probe, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	reader, err := r.SyscallConn()
	return &probe{reader, w}, err
}

// roundTrip returns when the poller has delivered a byte. An ordinary Read would
// find the byte at once, and so measure nothing.
func (p *probe) roundTrip() {
	var one [1]byte
	sent := false
	_ = p.reader.Read(func(fd uintptr) (done bool) { // on failure the gate just opens
		if !sent {
			sent = true
			_, err := p.writer.Write(one[:])
			return err != nil
		}
		_, err := syscall.Read(int(fd), one[:])
		return err != syscall.EAGAIN && err != syscall.EINTR
	})
}
