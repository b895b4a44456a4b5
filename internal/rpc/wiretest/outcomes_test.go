package wiretest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/metrics"
	"github.com/scupper-go/scupper/ratelimit"
	"github.com/scupper-go/scupper/retry"
	"github.com/scupper-go/scupper/shed"
)

func TestOnlyServerErrorsOpenABreaker(t *testing.T) {
	places := map[string]func(*testing.T, *breaker.Breaker, http.Handler) site{
		"handler": func(t *testing.T, b *breaker.Breaker, h http.Handler) site { return serve(t, b.Handler(h)) },
		"proxy": func(t *testing.T, b *breaker.Breaker, h http.Handler) site {
			return serve(t, b.Handler(serve(t, h).proxy()))
		},
		"transport": func(t *testing.T, b *breaker.Breaker, h http.Handler) site {
			s := serve(t, h)
			return site{s.url, b.Transport(s.transport)}
		},
	}
	for name, style := range styles {
		for place, guarded := range places {
			t.Run(name+"/"+place, func(t *testing.T) {
				for code, opens := range map[int]bool{internal: true, notFound: false, unimplemented: false, ok: false} {
					s := guarded(t, must(breaker.New(breaker.Config{})), style.answering(code))
					if refused := s.refusals(40, method, style.contentType); refused > 0 != opens {
						t.Errorf("code %d: %d of 40 were refused", code, refused)
					}
				}
			})
		}
	}
}

func TestAClientsTinyDeadlineOpensNoBreaker(t *testing.T) {
	for _, name := range []string{"declared trailers", "trailers only"} {
		synctest.Test(t, func(t *testing.T) {
			b := must(breaker.New(breaker.Config{}))
			handler := b.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				code := deadlineExceeded
				if r.Header.Get("Grpc-Timeout") != "1n" {
					time.Sleep(20 * time.Millisecond)
				}
				if r.Header.Get("Grpc-Timeout") == "1S" {
					code = ok
				}
				styles[name].answering(code).ServeHTTP(w, r)
			}))
			refusals := func(timeout string) (refused int) {
				for range 100 {
					w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, method, nil)
					r.Header = http.Header{"Content-Type": {grpc}, "Grpc-Timeout": {timeout}}
					handler.ServeHTTP(w, r)
					if w.Header().Get("Retry-After") != "" {
						refused++
					}
				}
				return refused
			}
			if n := refusals("1S") + refusals("1n"); n != 0 {
				t.Errorf("%s: %d were refused after deadlines that no call could meet", name, n)
			}
			if refusals("20m") == 0 {
				t.Errorf("%s: fair deadlines were missed, and the circuit stayed closed", name)
			}
		})
	}
}

func TestAStreamThatFailsWhileItsClientIsSendingCounts(t *testing.T) {
	s := serve(t, must(breaker.New(breaker.Config{})).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		read := make(chan struct{})
		go func() { // as grpc-go reads
			_, _ = io.Copy(io.Discard, r.Body)
			close(read)
		}()
		w.Header().Set("Content-Type", grpc)
		styles["declared trailers"].end(w, internal)
		_ = r.Body.Close()
		<-read
	})))
	for range 100 {
		open, _ := io.Pipe()
		if must(s.post(method, grpc, open)).refused() {
			return
		}
	}
	t.Error("the circuit stayed closed")
}

func TestChargeIfSeesTheCode(t *testing.T) {
	for name, style := range styles {
		for code, want := range map[int]int{notFound: 3, ok: 0} {
			limiter := must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{{
				Name: "misses", Limit: ratelimit.Limit{Count: 2, Per: time.Hour},
				ChargeIf: func(status int) bool { return status == http.StatusNotFound },
			}}}))
			if got := serve(t, limiter.Handler(style.answering(code))).refusals(5, method, style.contentType); got != want {
				t.Errorf("%s, code %d: %d of 5 were refused, want %d", name, code, got, want)
			}
		}
	}
}

// seen is what the record said once the guards had returned.
type seen struct {
	status int
	stream bool
}

func watched(next http.Handler) (http.Handler, <-chan seen) {
	results, guarded := make(chan seen, 1), must(shed.New(shed.Config{})).Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w, rec := scupper.Track(w)
		guarded.ServeHTTP(w, r)
		results <- seen{rec.Status(), rec.Stream()}
	}), results
}

func TestWhatIsAStream(t *testing.T) {
	message := frame(0, "reply")
	for name, c := range map[string]struct {
		request, responseType, response string
		want                            seen
	}{
		"unary":            {message, grpc, message, seen{500, false}},
		"server stream":    {message, grpc, message + message, seen{500, true}},
		"client stream":    {message + message, grpc, message, seen{500, true}},
		"an ordinary page": {message, "text/plain", message, seen{200, true}},
	} {
		handler, results := watched(style{c.responseType, func(w http.ResponseWriter, _ int) {
			send(w, c.response)
			w.Header().Set(http.TrailerPrefix+"grpc-status", "13")
		}}.answering(0))
		must(serve(t, handler).post(method, grpc, strings.NewReader(c.request)))
		if got := <-results; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestACallThatStaysOpenAfterOneMessageIsAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler, results := watched(style{grpc, func(w http.ResponseWriter, _ int) {
			send(w, frame(0, "reply"))
			time.Sleep(time.Minute)
		}}.answering(0))
		r := httptest.NewRequest(http.MethodPost, method, nil)
		r.Header.Set("Content-Type", grpc)
		handler.ServeHTTP(httptest.NewRecorder(), r)
		if !(<-results).stream {
			t.Error("it was taken for a unary call")
		}
	})
}

func TestMetricsNameOnlyMethodsThatExist(t *testing.T) {
	registry := prometheus.NewRegistry()
	m := must(metrics.New(registry, metrics.Config{}))
	s := serve(t, m.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		styles["prefixed trailers"].answering(must(strconv.Atoi(r.Header.Get("Code")))).ServeHTTP(w, r)
	})))
	must(s.call(method, grpc, "Code", "13"))
	must(s.call(method, grpc, "Code", "5"))
	must(s.call("/made.Up/Name", grpc, "Code", "12"))
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, want := range []string{
		`{code="500",method="POST",refused="false",route="` + method + `"} 1`,
		`{code="404",method="POST",refused="false",route="unknown"} 1`,
		`duration_seconds_count{route="` + method + `"} 2`,
	} {
		if !strings.Contains(page.Body.String(), want) {
			t.Errorf("no %s in\n%s", want, page.Body)
		}
	}
}

func TestRetriesObeyTheCodeAndThePushback(t *testing.T) {
	for _, c := range []struct {
		code          int
		pushback, key string
		attempts      int32
	}{{unavailable, "1", "k", 2}, {unavailable, "-1", "k", 1}, {unavailable, "soon", "k", 1}, {unavailable, "1", "", 1}, {notFound, "1", "k", 1}} {
		var attempts atomic.Int32
		s := serve(t, style{grpc, func(w http.ResponseWriter, code int) {
			attempts.Add(1)
			w.Header().Set("Grpc-Retry-Pushback-Ms", c.pushback)
			styles["trailers only"].end(w, code)
		}}.answering(c.code))
		s.transport = must(retry.New(retry.Config{Attempts: 2})).Transport(s.transport)
		must(s.call(method, grpc, "Idempotency-Key", c.key))
		if attempts.Load() != c.attempts {
			t.Errorf("%+v: made %d attempts", c, attempts.Load())
		}
	}
}
