package redistest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"
)

// delayingProxy forwards connections to target as if it were a round trip away, and
// returns its own address. It delays bytes without limiting their rate.
func delayingProxy(t testing.TB, target string, roundTrip time.Duration) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() {
		stop()
		_ = listener.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { relay(ctx, client, target, roundTrip) })
		}
	})
	return listener.Addr().String()
}

func relay(ctx context.Context, client net.Conn, target string, roundTrip time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()
	time.Sleep(roundTrip) // TCP's own handshake
	var directions sync.WaitGroup
	directions.Go(func() { copyLate(server, client, roundTrip/2) })
	directions.Go(func() { copyLate(client, server, roundTrip/2) })
	directions.Wait()
}

// copyLate writes what it reads after a delay, and closes to once from has ended.
func copyLate(to, from net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 1024)
	go func() {
		defer close(packets)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction sees a broken connection too
	}
	_ = to.Close()
}
