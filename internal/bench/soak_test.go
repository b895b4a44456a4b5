package bench

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/load"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/shed"
)

func soakRoutes(s stack) http.Handler {
	pool, mux := make(chan struct{}, 4), http.NewServeMux()
	mux.Handle("/search", s.ladder.Shared().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case pool <- struct{}{}:
			time.Sleep(10 * time.Millisecond)
			<-pool
			page(w, r)
		case <-r.Context().Done():
			scupper.WriteError(w, r, r.Context().Err())
		}
	})))
	mux.HandleFunc("/upload", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	mux.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic("soak") })
	mux.HandleFunc("/download", func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(body4K)
		}
	})
	return mux
}

// Ten minutes of floods and bad clients. After each 20 seconds the server is left to go
// idle and is measured. The stale cache has filled by the fifth minute.
func BenchmarkSoak(b *testing.B) {
	const spells, spell = 30, 20 * time.Second
	s := newStack(true, keyfunc.Header("Client"), ratelimit.Limit{Count: 10, Per: time.Second})
	server := httptest.NewUnstartedServer(Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Second})).Handler(s.around(soakRoutes(s))))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	defer server.Close()
	addr := server.Listener.Addr().String()

	var heap, goroutines []int64
	served, held := 0, 0
	for round := range spells {
		group := func(path string, rate float64) load.Group {
			return load.Group{Name: path, Rate: rate, Request: func(n int) load.Request {
				id := strconv.Itoa(round<<20 + n)
				return load.Request{Method: "GET", Path: path + "?q=" + id, Header: []string{"Client", id}}
			}}
		}
		ctx, cancel := context.WithTimeout(b.Context(), spell)
		var clients sync.WaitGroup
		clients.Go(func() { stall(ctx, addr, "POST /upload", "Content-Length: 100\r\n") })
		clients.Go(func() { stall(ctx, addr, "GET /download", "") })
		clients.Go(func() { // these give up before they can be answered
			Must(load.Run(b.Context(), load.Plan{Addr: addr, Length: spell, Deadline: 5 * time.Millisecond, Groups: []load.Group{group("/search", 100)}}))
		})
		results := Must(load.Run(b.Context(), load.Plan{Addr: addr, Length: spell, Deadline: time.Second, Groups: []load.Group{group("/search", 1200), group("/panic", 10)}}))
		clients.Wait()
		cancel()
		served += len(results["/search"].Where(load.Sample.Served))
		time.Sleep(300 * time.Millisecond)
		shedding, compartment := s.shedder.Stats(), s.compartment.Stats()
		held = shedding.InFlight + shedding.Waiting + compartment.InFlight + compartment.Waiting
		heap, goroutines = append(heap, liveHeap()), append(goroutines, int64(runtime.NumGoroutine()))
	}
	b.ReportMetric(float64(heap[spells/2])/(1<<20), "MiB-halfway")
	b.ReportMetric(float64(heap[spells-1])/(1<<20), "MiB-at-end")
	b.ReportMetric(float64(goroutines[spells-1]-goroutines[0]), "goroutines-gained")
	b.ReportMetric(float64(held), "permits-held")
	b.ReportMetric(float64(served), "served")
	b.ReportMetric(0, "ns/op")
}

// stall keeps starting a request, and then neither sending its body nor reading the answer.
func stall(ctx context.Context, addr, line, headers string) {
	for n := 0; ctx.Err() == nil; n++ {
		conn := Must(net.Dial("tcp", addr))
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: soak\r\nClient: %d\r\n%s\r\n", line, n, headers)
		select {
		case <-time.After(1500 * time.Millisecond):
		case <-ctx.Done():
		}
		conn.Close()
	}
}
