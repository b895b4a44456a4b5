package shed_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

func criticalIfPaying(r *http.Request) scupper.Priority {
	if r.URL.Path == "/pay" {
		return scupper.PriorityCritical
	}
	return scupper.PriorityNormal
}

func TestPriorityReachesTheHandlersContext(t *testing.T) {
	var seen scupper.Priority
	next := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen = scupper.PriorityFrom(r.Context()) })
	late := Must(shed.New(shed.Config{}))
	for name, h := range map[string]http.Handler{
		"Config.Priority": Must(shed.New(shed.Config{Priority: criticalIfPaying})).Handler(next),
		"Rank":            late.Handler(late.Rank(criticalIfPaying)(next)),
	} {
		Serve(h, Request("POST /pay"))
		Equal(t, name+" when paying", seen, scupper.PriorityCritical)
		Serve(h, Request("GET /"))
		Equal(t, name+" otherwise", seen, scupper.PriorityNormal)
	}
}

func TestSurgeOfSlowWorkIsLetInByStepsAndNotRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Must(shed.New(shed.Config{Priority: criticalIfPaying}))
		h := s.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) }))
		var served atomic.Int32
		for range 1000 {
			go func() {
				if Serve(h, Request("GET /report")).Code == http.StatusOK {
					served.Add(1)
				}
			}()
		}
		time.Sleep(time.Millisecond)
		Equal(t, "most wait at first", s.Stats().Waiting > 500, true)
		began := time.Now()
		Serve(h, Request("POST /pay"))
		Equal(t, "time to pay", time.Since(began), time.Second)
		time.Sleep(time.Second)
		Equal(t, "served", served.Load(), 1000)
	})
}
