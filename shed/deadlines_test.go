package shed_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/shed"
)

// budgetOf returns the time that a handler behind d is given for r, if it writes nothing.
func budgetOf(d *shed.Deadlines, r *http.Request) time.Duration {
	budget := shed.NoDeadline
	Serve(d.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		start := time.Now()
		select {
		case <-r.Context().Done():
			budget = time.Since(start)
		case <-time.After(48 * time.Hour):
		}
	})), r)
	return budget
}

func TestBudgetsByRouteAndHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		mux.Handle("/orders/{id}", OK)
		mux.Handle("/events", OK)
		config := shed.DeadlinesConfig{Default: time.Second, Route: keyfunc.Route(mux), Routes: map[string]time.Duration{
			"/orders/{id}": 2 * time.Second, "post /orders/{order}": 5 * time.Second, "/events": shed.NoDeadline,
		}}
		d := Must(shed.NewDeadlines(config))
		for line, want := range map[string]time.Duration{"GET /": time.Second, "GET /orders/1": 2 * time.Second, "POST /orders/1": 5 * time.Second, "GET /events": shed.NoDeadline} {
			Equal(t, line, budgetOf(d, Request(line, "Grpc-Timeout", "1m")), want)
		}

		config.Incoming = true
		d = Must(shed.NewDeadlines(config))
		const envoy = "x-envoy-expected-rq-timeout-ms"
		for header, want := range map[[2]string]time.Duration{
			{envoy, " 250"}: 250 * ms, {envoy, "9000"}: time.Second, {envoy, "0"}: time.Second, {envoy, "-5"}: time.Second, {envoy, "99999999999999999999"}: time.Second,
			{"grpc-timeout", "30m"}: 30 * ms, {"grpc-timeout", "30M"}: time.Second, {"grpc-timeout", "99999999H"}: time.Second,
			{"grpc-timeout", "30"}: time.Second, {"grpc-timeout", ""}: time.Second,
		} {
			Equal(t, header[1], budgetOf(d, Request("GET /", header[:]...)), want)
		}
		Equal(t, "a route with none", budgetOf(d, Request("GET /events", envoy, "70")), 70*ms)
		Equal(t, "status with no time left", Serve(d.Handler(OK), Request("GET /", "Grpc-Timeout", "0n")).Code, 503)
	})
}

func TestAnExactMethodsBudgetWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{
			Route: func(r *http.Request) string { return r.URL.Path },
			Routes: map[string]time.Duration{
				"GET /x": time.Minute, "HEAD /x": time.Second, "GET /y": time.Minute, "any /y": time.Hour,
			},
		}))
		for line, want := range map[string]time.Duration{"GET /x": time.Minute, "HEAD /x": time.Second, "HEAD /y": time.Minute, "PUT /y": time.Hour} {
			Equal(t, line, budgetOf(d, Request(line)), want)
		}
	})
}

func FuzzIncomingBudgetOnlyShortens(f *testing.F) {
	f.Add("100", "5S")
	d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Second, Incoming: true}))
	f.Fuzz(func(t *testing.T, envoy, grpc string) {
		Serve(d.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if deadline, ok := r.Context().Deadline(); !ok || time.Until(deadline) > time.Second {
				t.Errorf("the deadline is %v", deadline)
			}
		})), Request("GET /", "X-Envoy-Expected-Rq-Timeout-Ms", envoy, "Grpc-Timeout", grpc))
	})
}

func TestMissedDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Second}))
		for shadow, want := range map[bool]int{false: 504, true: 200} {
			d.SetShadow(shadow)
			recorder := httptest.NewRecorder()
			w, record := scupper.Track(recorder)
			d.Handler(Sleeping(2*time.Second)).ServeHTTP(w, Request("GET /"))
			Equal(t, "status", recorder.Code, want)
			Equal(t, "late", record.Late(), true)
		}
	})
}

func TestTransportPassesOnWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Incoming: true}))
		var seen time.Duration
		transport := d.Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
			seen = budgetOf(d, r.WithContext(context.Background()))
			return &http.Response{}, nil
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r := Request("GET http://a.test/").WithContext(ctx)
		time.Sleep(300 * ms)
		Must(transport.RoundTrip(r))
		Equal(t, "the next server's budget", seen, 700*ms)
		Equal(t, "headers on the caller's request", len(r.Header), 0)

		time.Sleep(700 * ms)
		_, err := transport.RoundTrip(r)
		Equal(t, "with none left", ReasonOf(err), scupper.ReasonDeadline)
	})
}

func TestDeadlinesStatsAndRefusalEvents(t *testing.T) {
	events := &Events{}
	d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Incoming: true, Options: scupper.Options{Observer: events}}))
	for _, shadow := range []bool{false, true} {
		d.SetShadow(shadow)
		Serve(d.Handler(OK), Request("GET /", "Grpc-Timeout", "0n"))
	}
	Equal(t, "stats", d.Stats(), shed.DeadlinesStats{Name: "deadline", Shadow: true, Refused: 1, ShadowRefused: 1})
	Equal(t, "Retry-After", events.Of(scupper.EventRefused)[0].Duration, time.Second)
}

func TestEnvoysTimeoutEndsWhenTheResponseStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Minute, Incoming: true}))
		for path, want := range map[string]time.Duration{"/silent": time.Second, "/hints": time.Second, "/stream": time.Minute} {
			start := time.Now()
			Serve(d.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				ctx, cancel := context.WithCancel(r.Context())
				defer cancel()
				switch path {
				case "/hints":
					w.WriteHeader(http.StatusEarlyHints)
				case "/stream":
					w.(http.Flusher).Flush()
				}
				deadline, _ := ctx.Deadline()
				Equal(t, "the deadline of "+path, deadline.Sub(start), time.Minute)
				<-ctx.Done()
				Equal(t, "error", ctx.Err(), context.DeadlineExceeded)
			})), Request("GET "+path, "X-Envoy-Expected-Rq-Timeout-Ms", "1000"))
			Equal(t, path, time.Since(start), want)
		}
	})
}

func TestAHandlersOwnTimeoutFiresBesideEnvoys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Incoming: true}))
		for _, test := range []struct {
			own     time.Duration
			streams bool
			want    time.Duration
		}{{5 * time.Second, true, 5 * time.Second}, {5 * time.Second, false, time.Second}, {300 * ms, true, 300 * ms}, {300 * ms, false, 300 * ms}} {
			start := time.Now()
			Serve(d.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				ctx, cancel := context.WithTimeout(r.Context(), test.own)
				defer cancel()
				if test.streams {
					w.(http.Flusher).Flush()
				}
				select {
				case <-ctx.Done():
				case <-time.After(time.Hour):
				}
				Equal(t, "error", ctx.Err(), context.DeadlineExceeded)
			})), Request("GET /", "X-Envoy-Expected-Rq-Timeout-Ms", "1000"))
			Equal(t, "time taken", time.Since(start), test.want)
		}
	})
}

func TestTransportRefusesOnceEnvoysTimeoutHasPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Incoming: true}))
		for streams, want := range map[bool]scupper.Reason{false: scupper.ReasonDeadline, true: 0} {
			Serve(d.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if streams {
					w.(http.Flusher).Flush()
				}
				time.Sleep(2 * time.Second)
				_, err := d.Transport(Direct(OK)).RoundTrip(Request("GET http://a.test/").WithContext(r.Context()))
				Equal(t, "reason", ReasonOf(err), want)
			})), Request("GET /", "X-Envoy-Expected-Rq-Timeout-Ms", "1000"))
		}
	})
}

func TestTransportNeitherLengthensEnvoysTimeoutNorCutsAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const upstream = "X-Envoy-Upstream-Rq-Timeout-Ms"
		d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Default: 30 * time.Minute, Incoming: true}))
		var sent http.Header
		transport := d.Transport(RoundTripper(func(r *http.Request) (*http.Response, error) {
			sent = r.Header
			return &http.Response{}, nil
		}))
		for own, want := range map[string]string{"": " 1800000m", "500": "500 500m", "9000000": "1800000 1800000m"} {
			Serve(d.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				Must(transport.RoundTrip(Request("GET http://a.test/", upstream, own).WithContext(r.Context())))
			})), Request("GET /", "X-Envoy-Expected-Rq-Timeout-Ms", "1000"))
			Equal(t, "timeouts", sent.Get(upstream)+" "+sent.Get("Grpc-Timeout"), want)
		}
	})
}

func TestABudgetForNoRouteIsReported(t *testing.T) {
	mux := http.NewServeMux()
	d := Must(shed.NewDeadlines(shed.DeadlinesConfig{Route: keyfunc.Route(mux), Routes: map[string]time.Duration{"POST /login/": time.Second}}))
	mux.Handle("POST /login", OK)
	Serve(d.Handler(mux), Request("POST /login"))
	Equal(t, "shown in Stats", d.Stats().RouteError != "", true)
	ErrorNames(t, d.CheckRoutes(), `the nearest is "POST /login"`)
}

func TestTheShedderRefusesWhatCannotBeginToAnswerInEnvoysTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(100 * ms) })
		h := Must(shed.NewDeadlines(shed.DeadlinesConfig{Incoming: true})).Handler(Must(shed.New(shed.Config{})).Handler(slow))
		for range 20 {
			Equal(t, "with time", Serve(h, Request("GET /", "X-Envoy-Expected-Rq-Timeout-Ms", "1000")).Code, http.StatusOK)
		}
		Equal(t, "without", Serve(h, Request("GET /", "X-Envoy-Expected-Rq-Timeout-Ms", "50")).Code, http.StatusServiceUnavailable)
	})
}
