package load_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/scupper-go/scupper/internal/load"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func TestEveryProtocolAndFate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/hang":
			<-r.Context().Done()
		case r.URL.Path == "/h2" && r.ProtoMajor != 2, r.URL.Path == "/busy" && r.Header.Get("Retry-Attempt") != "2":
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()

	group := func(name, path string, protocol load.Protocol, retries int) load.Group {
		return load.Group{Name: name, Rate: 200, Protocol: protocol, Retries: retries, Request: func(int) load.Request { return load.Request{Method: "GET", Path: path} }}
	}
	late := group("late", "/hang", load.KeepAlive, 0)
	late.Deadline = 200 * time.Millisecond
	results := Must(load.Run(t.Context(), load.Plan{
		Addr: server.Listener.Addr().String(), Length: 100 * time.Millisecond, Deadline: time.Minute,
		Groups: []load.Group{
			group("kept", "/", load.KeepAlive, 0), group("new", "/", load.NewConnection, 0), group("h2", "/h2", load.HTTP2, 0),
			group("persistent", "/busy", load.KeepAlive, 2), group("refused", "/busy", load.KeepAlive, 1), late,
		},
	}))
	for name, want := range map[string]int{"kept": 200, "new": 200, "h2": 200, "persistent": 200, "refused": 503, "late": 0} {
		Equal(t, name, results[name].Percent(func(s load.Sample) bool { return s.Status == want }), 100)
	}
}

func TestOnlyLoopback(t *testing.T) {
	_, err := load.Run(t.Context(), load.Plan{Addr: "192.0.2.1:80"}) // with no groups, nothing could be sent
	ErrorNames(t, err, "loopback")
}
