package listener

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// While the program sets no write deadline, the socket has one of ours. It is renewed only when a
// write runs into it, so that a healthy write reads no clock. A write fails when it has made no
// progress from one renewal to the next.

// SetWriteDeadline sets the program's own deadline, which replaces the watch for stalls until it is cleared.
func (c *conn) SetWriteDeadline(t time.Time) error {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	hadDeadline := c.writeDeadline
	c.writeDeadline = !t.IsZero()
	switch {
	case c.writeDeadline || c.hijacked:
		return c.Conn.SetWriteDeadline(t)
	case hadDeadline:
		return c.Conn.SetWriteDeadline(time.Now().Add(c.guard.config.WriteStall))
	}
	return nil
}

// renewWrites moves our deadline on, and reports whether it is the one in force.
func (c *conn) renewWrites() bool {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	return !c.writeDeadline && !c.hijacked && c.Conn.SetWriteDeadline(time.Now().Add(c.guard.config.WriteStall)) == nil
}

func (c *conn) stopWatchingWrites() {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	c.hijacked = true
	_ = c.Conn.SetWriteDeadline(time.Time{})
}

// resumes reports whether a write that returned err should go on.
func (c *conn) resumes(err error, stalled bool) bool {
	return err != nil && !stalled && errors.Is(err, os.ErrDeadlineExceeded) && c.renewWrites()
}

func (c *conn) Write(p []byte) (written int, err error) {
	c.stopWork()
	for renewed := false; ; renewed = true {
		n, err := c.Conn.Write(p[written:])
		written += n
		if !c.resumes(err, renewed && n == 0) {
			return written, err
		}
	}
}

// file is what the kernel may be able to send by itself.
type file interface {
	io.Seeker
	syscall.Conn
}

// ReadFrom keeps sendfile working.
func (c *conn) ReadFrom(r io.Reader) (written int64, err error) {
	limited, isLimited := r.(*io.LimitedReader)
	source, isFile := r.(file)
	if isLimited {
		source, isFile = limited.R.(file)
	}
	socket, canSend := c.Conn.(io.ReaderFrom)
	var start int64
	if isFile {
		start, err = source.Seek(0, io.SeekCurrent)
	}
	if !isFile || !canSend || err != nil {
		return io.Copy(struct{ io.Writer }{c}, r)
	}
	for renewed := false; ; renewed = true {
		n, err := socket.ReadFrom(r)
		written += n
		if !c.resumes(err, renewed && n == 0) {
			return written, err
		}
		// Where the socket fell back on copying, it has read more than it wrote.
		reached, err := source.Seek(0, io.SeekCurrent)
		if err == nil {
			_, err = source.Seek(start+written, io.SeekStart)
		}
		if err != nil {
			return written, err
		}
		if isLimited {
			limited.N += reached - (start + written)
		}
	}
}
