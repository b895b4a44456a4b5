package bulkhead

import (
	"fmt"
	"io"
	"time"

	"github.com/scupper-go/scupper/internal/record"
)

// abandonAfter is how long a recalled read has to fail by its deadline. A server that finds a read still
// pending clears that deadline, and then waits for the rest of the upload.
const abandonAfter = 50 * time.Millisecond

// upload is the body of a watched request. A recall ends a read of it, whatever is underneath.
type upload struct {
	body  io.ReadCloser
	watch *watch
	buf   []byte // an abandoned read goes on, so it cannot be given the caller's

	// leftOpen is set for an HTTP/1 server's body. Closing that waits for the rest of the
	// upload, and the server does it anyway once the place has been given back.
	leftOpen bool
}

func (u *upload) Read(p []byte) (int, error) {
	return u.watch.transfer(func() (int, error) {
		size := min(len(p), record.Piece)
		if len(u.buf) < size {
			u.buf = make([]byte, size)
		}
		var (
			n   int
			err error
		)
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer func() {
				if value := recover(); value != nil { // it would otherwise end the program
					err = fmt.Errorf("bulkhead: reading a request's body panicked: %v", value)
				}
			}()
			n, err = u.body.Read(u.buf[:size])
		}()
		select {
		case <-done:
			return copy(p, u.buf[:n]), err
		case <-u.watch.cut:
		}
		select {
		case <-done:
		case <-time.After(abandonAfter):
		}
		return 0, u.watch.cause
	})
}

func (u *upload) Close() error {
	if u.leftOpen {
		return nil
	}
	select {
	case <-u.watch.cut:
		go func() { _ = u.body.Close() }() // it may wait for the abandoned read
		return nil
	default:
		return u.body.Close()
	}
}

// answer is the body of the response to a watched call.
type answer struct {
	io.ReadCloser
	watch *watch
}

func (a answer) Read(p []byte) (int, error) {
	if !a.watch.advance() {
		return 0, a.watch.cause
	}
	n, err := a.ReadCloser.Read(p)
	if !a.watch.advance() {
		return n, a.watch.cause
	}
	return n, err
}
