package wiretest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/shed"
	"github.com/scupper-go/scupper/stack"
	"github.com/scupper-go/scupper/stack/policy"
)

func failing(err error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { scupper.WriteError(w, r, err) })
}

func TestErrorsSpeakTheCallersProtocol(t *testing.T) {
	for _, c := range []struct {
		err                           error
		code, name, message, pushback string
		status                        int
	}{
		{&scupper.Rejection{Reason: scupper.ReasonRateLimited, RetryAfter: 1500 * time.Microsecond}, "8", "resource_exhausted", "rate_limited: The rate limit is used up.", "2", 429},
		{&scupper.Rejection{Reason: scupper.ReasonDenied}, "8", "resource_exhausted", "denied: The rate limit allows no requests.", "-1", 429},
		{&scupper.Rejection{Reason: scupper.ReasonOverloaded, RetryAfter: time.Second}, "14", "unavailable", "overloaded: The service is overloaded.", "1000", 503},
		{context.DeadlineExceeded, "4", "deadline_exceeded", "The request ran out of time.", "", 504},
		{errors.New("secret"), "13", "internal", "The request failed.", "", 500},
	} {
		direct := serve(t, failing(c.err))
		for _, s := range []site{direct, serve(t, direct.proxy())} {
			for _, contentType := range []string{"application/grpc", grpc, web, "application/grpc-web-text"} {
				a := must(s.call(method, contentType))
				if h := a.Header; a.StatusCode != 200 || a.body != "" || h.Get("Content-Type") != contentType ||
					h.Get("Grpc-Status") != c.code || h.Get("Grpc-Message") != c.message || h.Get("Grpc-Retry-Pushback-Ms") != c.pushback {
					t.Errorf("%v as %s: got %d %v %q", c.err, contentType, a.StatusCode, h, a.body)
				}
			}
			object := `{"code":"` + c.name + `","message":"` + c.message + `"}`
			if a := must(s.call(method, connect)); a.StatusCode != 200 || a.Header.Get("Content-Type") != connect || a.body != frame(2, `{"error":`+object+`}`) {
				t.Errorf("%v as a Connect stream: got %d %q", c.err, a.StatusCode, a.body)
			}
			a := must(s.call(method, "application/json", "Connect-Protocol-Version", "1"))
			if a.StatusCode != c.status || a.Header.Get("Content-Type") != "application/json" || a.body != object {
				t.Errorf("%v as unary Connect: got %d %q", c.err, a.StatusCode, a.body)
			}
			if a := must(s.call(method, "application/json")); a.Header.Get("Content-Type") != "application/problem+json" {
				t.Errorf("%v as plain JSON: got %v", c.err, a.Header)
			}
		}
	}
}

func TestADeadlineEndsACallThatHasBegun(t *testing.T) {
	deadlines := must(shed.NewDeadlines(shed.DeadlinesConfig{Incoming: true}))
	s := serve(t, deadlines.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", grpc)
		send(w, frame(0, "reply"))
		<-r.Context().Done()
	})))
	if a := must(s.call(method, grpc, "Grpc-Timeout", "10m")); a.Trailer.Get("Grpc-Status") != "4" || a.body != frame(0, "reply") {
		t.Errorf("got %q and %v", a.body, a.Trailer)
	}
}

func stacked(t *testing.T, text string, next http.Handler) (http.Handler, error) {
	guards := must(stack.New(stack.Config{Policy: must(policy.Parse("policy", []byte("clients: direct\n"+text)))}))
	t.Cleanup(func() { _ = guards.Close() })
	return guards.Wrap(next)
}

func TestAPolicyNamesMethods(t *testing.T) {
	const text = "routes:\n  " + method + ": {limit: 2/h}\n"
	service, mux := styles["prefixed trailers"].answering(ok), http.NewServeMux()
	mux.Handle("/shop.v1.OrderFulfilmentService/", service)
	for name, handler := range map[string]http.Handler{"mounted": mux, "with no router": service} {
		s := serve(t, must(stacked(t, text, handler)))
		if named, other := s.refusals(5, method, grpc), s.refusals(5, method+"x", grpc); named != 3 || other != 0 {
			t.Errorf("%s: refused %d calls of the method and %d of another", name, named, other)
		}
		if a := must(s.call(method, "text/plain")); a.StatusCode != http.StatusTooManyRequests {
			t.Errorf("%s: another content type got %d", name, a.StatusCode)
		}
	}
	if _, err := stacked(t, strings.Replace(text, "Order", "Oder", 1), mux); err == nil {
		t.Error("a misspelt service was accepted")
	}
}

const healthCheck = "/grpc.health.v1.Health/Check"

func TestHealthChecksPassWithinAnAllowance(t *testing.T) {
	ladder := must(degrade.New(degrade.Config{}))
	if err := ladder.SetLevel(t.Context(), degrade.LevelReadOnly); err != nil {
		t.Fatal(err)
	}
	service := styles["prefixed trailers"].answering(ok)
	for name, handler := range map[string]http.Handler{"limit": must(stacked(t, "limit: 1/h", service)), "read-only": ladder.Handler(service)} {
		s := serve(t, handler)
		if s.refusals(2, method, grpc) == 0 || s.refusals(50, healthCheck, grpc) != 0 {
			t.Errorf("%s: want calls refused, and health checks served", name)
		}
		if s.refusals(200, healthCheck, grpc) == 0 {
			t.Errorf("%s: a flood of health checks was served", name)
		}
	}
}

func TestAHealthCheckCarriesNoUpload(t *testing.T) {
	read := make(chan int64, 1)
	s := serve(t, must(shed.New(shed.Config{})).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		read <- n
	})))
	must(s.post(healthCheck, grpc, io.MultiReader(strings.NewReader(strings.Repeat("x", 10000)))))
	if n := <-read; n > 1024 {
		t.Errorf("the handler read %d bytes", n)
	}
}

func TestADeadUpstreamIsUnavailable(t *testing.T) {
	dead := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	proxy := dead.proxy()
	proxy.ErrorHandler = scupper.WriteProxyError
	if a := must(serve(t, proxy).call(method, grpc)); a.Header.Get("Grpc-Status") != "14" {
		t.Errorf("got %d %v", a.StatusCode, a.Header)
	}
}
