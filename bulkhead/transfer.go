package bulkhead

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// piece is the most that is moved at once, so that a long transfer shows its progress.
const piece = 32 << 10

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
		size := min(len(p), piece)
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

// download times the writes of a watched response. It lies under the guards' shared wrapper, which
// has the other optional methods.
type download struct {
	http.ResponseWriter
	watch *watch
}

func (d download) Unwrap() http.ResponseWriter { return d.ResponseWriter }

func (d download) Write(p []byte) (sent int, err error) {
	for {
		n, err := d.watch.transfer(func() (int, error) { return d.ResponseWriter.Write(p[sent:min(sent+piece, len(p))]) })
		sent += n
		if err != nil || n == 0 || sent == len(p) {
			return sent, err
		}
	}
}

func (d download) FlushError() error {
	_, err := d.watch.transfer(func() (int, error) { return 0, http.NewResponseController(d.ResponseWriter).Flush() })
	return err
}

// Hijack ends the watch, which cannot see what moves on the connection afterwards.
func (d download) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if !d.watch.settle() {
		return nil, nil, d.watch.cause
	}
	return http.NewResponseController(d.ResponseWriter).Hijack()
}

// CloseNotify is here for gin, as on the shared wrapper.
func (d download) CloseNotify() <-chan bool {
	if notifier, ok := d.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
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
