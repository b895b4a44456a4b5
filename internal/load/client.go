package load

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Protocol is how a group talks to the server.
type Protocol uint8

// The protocols.
const (
	KeepAlive     Protocol = iota // HTTP/1.1, reusing idle connections
	NewConnection                 // HTTP/1.1, with a connection for each request
	HTTP2                         // without TLS
)

// client speaks HTTP/1.1 itself, because http.Transport would need more CPU than
// the servers that it has to overload.
type client struct {
	addr     string
	protocol Protocol
	http2    http.Transport

	mu   sync.Mutex
	idle []*connection
}

type connection struct {
	net.Conn
	responses *bufio.Reader
	request   []byte
}

func newClient(addr string, protocol Protocol) *client {
	c := &client{addr: addr, protocol: protocol}
	c.http2.Protocols = new(http.Protocols)
	c.http2.Protocols.SetUnencryptedHTTP2(true)
	return c
}

// do returns the response's status, or 0 if none came whole by the deadline.
func (c *client) do(r Request, deadline time.Time) int {
	if c.protocol == HTTP2 {
		return c.doHTTP2(r, deadline)
	}
	conn := c.connect(deadline)
	if conn == nil {
		return 0
	}
	text := append(append(append(conn.request[:0], r.Method...), ' '), r.Path...)
	text = append(text, " HTTP/1.1\r\nHost: load\r\n"...)
	for pair := range slices.Chunk(r.Header, 2) {
		text = append(append(append(append(text, pair[0]...), ": "...), pair[1]...), "\r\n"...)
	}
	if r.Body != "" {
		text = fmt.Appendf(text, "Content-Length: %d\r\n", len(r.Body))
	}
	conn.request = append(append(text, "\r\n"...), r.Body...)

	_ = conn.SetDeadline(deadline)
	unsent := conn.request
	if r.Dawdle > 0 {
		head := len(unsent) - len(r.Body)
		_, _ = conn.Write(unsent[:head])
		unsent = unsent[head:]
		time.Sleep(r.Dawdle)
	}
	_, _ = conn.Write(unsent) // a failure shows when reading
	response, err := http.ReadResponse(conn.responses, nil)
	status := finish(response, err)
	if status == 0 || response.Close || c.protocol == NewConnection {
		_ = conn.Close()
		return status
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, conn)
	return status
}

func (c *client) connect(deadline time.Time) *connection {
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		defer c.mu.Unlock()
		conn := c.idle[last]
		c.idle = c.idle[:last]
		return conn
	}
	c.mu.Unlock()
	conn, err := (&net.Dialer{Deadline: deadline, KeepAlive: -1, Control: connectEarly}).Dial("tcp", c.addr)
	if err != nil {
		return nil
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // or closed connections would use up the ports
	return &connection{Conn: conn, responses: bufio.NewReaderSize(conn, 1024)}
}

func (c *client) doHTTP2(r Request, deadline time.Time) int {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, r.Method, "http://"+c.addr+r.Path, strings.NewReader(r.Body))
	if err != nil {
		return 0
	}
	for pair := range slices.Chunk(r.Header, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	return finish(c.http2.RoundTrip(request))
}

func finish(response *http.Response, err error) int {
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0
	}
	return response.StatusCode
}

func (c *client) close() {
	c.http2.CloseIdleConnections()
	for _, conn := range c.idle {
		_ = conn.Close()
	}
}
