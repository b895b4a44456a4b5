package stack_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/stack"
)

func TestClaimingToBeACallGainsNoGuessesAndNoPriority(t *testing.T) {
	for _, path := range []string{"/login", "/grpc.health.v1.Health/Check"} {
		for _, contentType := range []string{"application/grpc", "application/grpc-web-text", "application/connect+json", "application/proto"} {
			guesses, mux := 0, http.NewServeMux()
			mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
				guesses++
				Equal(t, "priority", scupper.PriorityFrom(r.Context()) == scupper.PriorityCritical, false)
				w.WriteHeader(http.StatusUnauthorized)
			})
			guards := Must(stack.New(stack.Config{
				Policy: parsed("{clients: direct, login: {route: POST /, account: email, failures: [401], per_account: 2/h}}"),
				Logger: slog.New(slog.DiscardHandler),
			}))
			handler := Must(guards.Wrap(mux))
			for i := range 10 {
				r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(`{"email":"ann","password":"wrong"}`))
				r.RemoteAddr = fmt.Sprintf("192.0.2.%d:1", i+1)
				r.Header.Set("Content-Type", contentType)
				r.Header.Set("Scupper-Priority", "critical")
				Serve(handler, r)
			}
			Equal(t, "guesses at "+path+" as "+contentType, guesses, 2)
			guards.Close()
		}
	}
}
