package guard_test

import (
	"net/http"
	"testing"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/guard"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
)

func TestWhoTheClientIs(t *testing.T) {
	shedding := func(key keyfunc.Func) func(http.Handler) http.Handler {
		return Must(shed.New(shed.Config{Key: key})).Handler
	}
	naming := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r.WithContext(scupper.WithClient(r.Context(), "alice")))
		})
	}
	tenant, region := keyfunc.Header("Tenant"), keyfunc.Header("Region")
	for name, c := range map[string]struct {
		outside func(http.Handler) http.Handler
		want    string
	}{
		"the peer":                     {shedding(nil), "192.0.2.1"},
		"a guard's key":                {shedding(tenant), "acme"},
		"a key over the peer":          {scupper.Chain(shedding(nil), shedding(tenant)), "acme"},
		"the outer of two keys":        {scupper.Chain(shedding(region), shedding(tenant)), "west"},
		"the program's word inside":    {scupper.Chain(shedding(tenant), naming), "alice"},
		"the program's word outside":   {scupper.Chain(naming, shedding(tenant)), "alice"},
		"the peer, for an unknown key": {shedding(keyfunc.Header("Absent")), "192.0.2.1"},
	} {
		handler := c.outside(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			Equal(t, name+", incoming", guard.Client(w, r), c.want)
			Equal(t, name+", outgoing", guard.Caller(Must(http.NewRequestWithContext(r.Context(), "GET", "http://orders/", nil))), c.want)
		}))
		for range 100 {
			Serve(handler, Request("GET /", "Tenant", "acme", "Region", "west"))
		}
	}
}

func TestClientsAreCarriedOnceAnythingAsks(t *testing.T) {
	unknown := 0
	handler := Must(shed.New(shed.Config{})).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/calls" && guard.Caller(Must(http.NewRequestWithContext(r.Context(), "GET", "http://orders/", nil))) == "" {
			unknown++
		}
	}))
	for _, line := range []string{"GET /", "GET /calls"} {
		for range 5000 {
			Serve(handler, Request(line))
		}
	}
	unknown = 0
	for range 100 {
		Serve(handler, Request("GET /calls"))
	}
	Equal(t, "calls for an unknown client", unknown, 0)
}

func TestAProxysCallIsForItsPeer(t *testing.T) {
	Equal(t, "client", guard.Caller(Request("GET http://orders/", "X-Forwarded-For", "203.0.113.9")), "192.0.2.1")
}
