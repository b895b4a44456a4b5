package bench

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/scupper-go/scupper/breaker"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

// flushSink is a writer that can flush, and keeps nothing.
type flushSink http.Header

func (s flushSink) Header() http.Header       { return http.Header(s) }
func (flushSink) Write(p []byte) (int, error) { return len(p), nil }
func (flushSink) WriteHeader(int)             {}
func (flushSink) Flush()                      {}

// BenchmarkCallThroughHandlers sends a gRPC response of one message, or of many, through a shedder and a breaker.
func BenchmarkCallThroughHandlers(b *testing.B) {
	for _, c := range []struct{ messages, size int }{{1, 16}, {1, 1 << 20}, {1000, 16}} {
		message := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(c.size)), make([]byte, c.size)...)
		service := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for range c.messages {
				_, _ = w.Write(message)
				w.(http.Flusher).Flush()
			}
		})
		b.Run(fmt.Sprintf("%dx%dB", c.messages, c.size), func(b *testing.B) {
			handler := Must(shed.New(shed.Config{})).Handler(Must(breaker.New(breaker.Config{})).Handler(service))
			r := httptest.NewRequest(http.MethodPost, "/shop.v1.Orders/Get", nil)
			r.Header.Set("Content-Type", "application/grpc")
			w := flushSink{"Content-Type": {"application/grpc"}, http.TrailerPrefix + "Grpc-Status": {"0"}}
			b.ReportAllocs()
			for b.Loop() {
				handler.ServeHTTP(w, r)
			}
		})
	}
}
