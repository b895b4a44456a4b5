package shed_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/shed"
)

func TestSetBudgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Route: func(r *http.Request) string { return r.URL.Path }}))
		h := d.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(2 * time.Second) }))
		expect := func(want map[string]int) {
			t.Helper()
			for line, status := range want {
				Equal(t, line, Serve(h, Request(line)).Code, status)
			}
		}
		expect(map[string]int{"GET /": 200})

		short, long := shed.Budget{Timeout: time.Second}, shed.Budget{Timeout: time.Minute}
		Equal(t, "error", d.SetBudgets(short, map[string]shed.Budget{
			"/a": short, "GET /a": long, "POST /trial": {Timeout: time.Second, Shadow: true},
		}), nil)
		ErrorNames(t, d.SetBudgets(long, map[string]shed.Budget{"/b": {}}), `Routes["/b"]`)
		expect(map[string]int{"GET /": 504, "GET /a": 200, "HEAD /a": 200, "PUT /a": 504, "POST /trial": 200, "GET /trial": 504})

		Equal(t, "error", d.SetBudgets(shed.Budget{}, nil), nil)
		expect(map[string]int{"GET /": 200, "PUT /a": 200})
	})
}
