package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scupper-go/scupper/stack"
)

const (
	tlsWorkload = "tls"

	// Connected clients ask for half of the server's core.
	connectedRate, connectedCost, connectedClients = 500, ms, 100

	// Real newcomers arrive from an address of their own, and wait longer than for a request.
	newcomerRate, newcomerPatience = 10, 2 * second
)

// serveTLS serves with an RSA key: bare, behind the stack's middleware alone, or by the stack's Serve.
func (s server) serveTLS() error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler:   http.HandlerFunc(func(http.ResponseWriter, *http.Request) { cpu(s.spinsPerMS).burn(connectedCost) }),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	guards, err := stack.New(stack.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	listener, err := announce()
	if err != nil {
		return err
	}
	switch s.guard {
	case "Serve":
		return guards.Serve(context.Background(), web, listener)
	case "Wrap":
		if web.Handler, err = guards.Wrap(web.Handler); err != nil {
			return err
		}
	}
	return web.ServeTLS(listener, "", "")
}

func reportHandshakes(rounds int) error {
	spins := calibrate()
	for _, times := range []float64{0.25, 2} {
		for _, guard := range []string{"none", "Wrap", "Serve"} {
			var runs [][]figure
			for range rounds {
				figures, err := floodHandshakes(server{workload: tlsWorkload, guard: guard, spinsPerMS: spins}, times)
				if err != nil {
					return err
				}
				runs = append(runs, figures)
			}
			fmt.Printf("%-36s %-19s %s\n", fmt.Sprintf("RSA handshakes %gx", times), guard, medians(runs))
		}
	}
	return nil
}

// floodHandshakes sends so many times the handshakes that the server can do with nothing else to do.
func floodHandshakes(s server, times float64) ([]figure, error) {
	running, err := s.start()
	if err != nil {
		return nil, err
	}
	defer running.stop()
	hello := recordHello()
	greet := func(until time.Time) bool { return replayHello(running.addr, hello, until) }
	capacity := handshakeCapacity(greet)

	idle := make(chan *tlsClient, connectedClients)
	for range connectedClients {
		client, err := dialTLS(running.addr, time.Now().Add(newcomerPatience))
		if err != nil {
			return nil, err
		}
		defer func() { _ = client.Close() }()
		idle <- client
	}
	var connected, newcomers, flood float64
	var groups sync.WaitGroup
	groups.Go(func() { flood = offer(times*capacity, newcomerPatience, greet) })
	groups.Go(func() {
		connected = offer(connectedRate, deadline, func(until time.Time) bool {
			select {
			case client := <-idle:
				defer func() { idle <- client }()
				return client.get()
			case <-time.After(time.Until(until)):
				return false
			}
		})
	})
	groups.Go(func() {
		newcomers = offer(newcomerRate, newcomerPatience, func(until time.Time) bool {
			client, err := dialTLS(running.addr, until)
			if err != nil {
				return false
			}
			defer func() { _ = client.Close() }()
			return client.get()
		})
	})
	groups.Wait()
	return []figure{{"connected %.0f%%", connected}, {"newcomers %.0f%%", newcomers}, {"flood %.0f%%", flood}, {"of %.0f/s", capacity}}, nil
}

// offer makes attempts on a schedule, and returns the percentage that succeeded in time, after the first second.
func offer(rate float64, patience time.Duration, attempt func(until time.Time) bool) float64 {
	var attempts sync.WaitGroup
	var counted, served atomic.Int64
	start := time.Now()
	for due := time.Duration(0); due < floodLength; due += time.Duration(float64(second) / rate) {
		time.Sleep(time.Until(start.Add(due)))
		until, counts := start.Add(due+patience), due >= second
		attempts.Go(func() {
			inTime := attempt(until) && time.Now().Before(until)
			if counts {
				counted.Add(1)
			}
			if counts && inTime {
				served.Add(1)
			}
		})
	}
	attempts.Wait()
	return 100 * float64(served.Load()) / float64(counted.Load())
}

func handshakeCapacity(greet func(until time.Time) bool) float64 {
	var callers sync.WaitGroup
	var done atomic.Int64
	end := time.Now().Add(second)
	for range 8 {
		callers.Go(func() {
			for greet(end) {
				done.Add(1)
			}
		})
	}
	callers.Wait()
	return float64(max(done.Load(), 1))
}

var trusting = &tls.Config{InsecureSkipVerify: true} //nolint:gosec // the server is our own, on loopback

// recordHello returns a ClientHello. Replaying one costs the load far less than it costs the server.
func recordHello() []byte {
	near, far := net.Pipe()
	defer func() { _ = far.Close() }()
	go func() { _ = tls.Client(near, trusting).Handshake() }()
	hello := make([]byte, 16<<10)
	n, _ := far.Read(hello)
	return hello[:n]
}

// replayHello reports whether the server answered, which it does once it has signed.
func replayHello(addr string, hello []byte, until time.Time) bool {
	conn, err := (&net.Dialer{Deadline: until, KeepAlive: -1}).Dial("tcp", addr)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	_ = conn.(*net.TCPConn).SetLinger(0) // or closed connections would use up the ports
	_ = conn.SetDeadline(until)
	_, _ = conn.Write(hello) // a failure shows when reading
	const handshakeRecord = 22
	var first [1]byte
	_, err = conn.Read(first[:])
	return err == nil && first[0] == handshakeRecord
}

type tlsClient struct {
	*tls.Conn
	responses *bufio.Reader
}

func dialTLS(addr string, until time.Time) (*tlsClient, error) {
	conn, err := tls.DialWithDialer(&net.Dialer{Deadline: until, LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}, "tcp", addr, trusting)
	if err != nil {
		return nil, err
	}
	return &tlsClient{conn, bufio.NewReader(conn)}, conn.SetDeadline(time.Now().Add(4 * floodLength))
}

// get waits for its answer however late, so that the client stays connected.
func (c *tlsClient) get() bool {
	_, _ = io.WriteString(c, "GET / HTTP/1.1\r\nHost: load\r\n\r\n") // a failure shows when reading
	response, err := http.ReadResponse(c.responses, nil)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
