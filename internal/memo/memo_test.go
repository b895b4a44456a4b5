package memo

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// visitor is a guard that opens m, and calls visit before it passes the request on.
func visitor(m *Memo, next http.Handler, visit func(View, *http.Request)) http.Handler {
	stage := Before(next)
	return stage.Handler(func(w http.ResponseWriter, r *http.Request) {
		visit(stage.Open(m), r)
		next.ServeHTTP(w, r)
	})
}

var nothing = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func TestClosuresOfOneFunctionAreToldApart(t *testing.T) {
	var m Memo
	var h http.Handler = nothing
	for _, want := range []string{"a", "b", "c", "d", "e"} {
		f := NewFunc(func(*http.Request) string { return want })
		h = visitor(&m, h, func(v View, r *http.Request) {
			if got := v.Get(f, r); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
	h.ServeHTTP(nil, new(http.Request))
}

func TestARequestThatIsSentRoundAgainIsWorkedOutAgain(t *testing.T) {
	var m Memo
	var top http.Handler
	host := NewFunc(func(r *http.Request) string { return r.Host })
	check := func(v View, r *http.Request) {
		if got := v.Get(host, r); got != r.Host {
			t.Errorf("got %q, want %q", got, r.Host)
		}
	}
	top = visitor(&m, visitor(&m, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "first" {
			r.Host = "second"
			top.ServeHTTP(w, r)
		}
	}), check), check)
	top.ServeHTTP(nil, &http.Request{Host: "first"})
}

func TestATimeIsSharedOnlyWhileItIsFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Memo
		var times []time.Duration
		arrive := func(v View, _ *http.Request) {
			times = append(times, v.Arrived())
			time.Sleep(time.Second) // in place of the nanoseconds that a guard takes
		}
		wait := func(v View, r *http.Request) { arrive(v, r); v.Delayed() }
		ignore := func(View, *http.Request) {}
		var h http.Handler = nothing
		for _, visit := range []func(View, *http.Request){arrive, ignore, arrive, wait, arrive} { // innermost first
			h = visitor(&m, h, visit)
		}
		h.ServeHTTP(nil, new(http.Request))
		for i, want := range []time.Duration{0, 0, 2 * time.Second, 3 * time.Second} {
			if got := times[i] - times[0]; got != want {
				t.Errorf("guard %d read %v, want %v", i, got, want)
			}
		}
	})
}
