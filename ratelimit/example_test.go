package ratelimit_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/ratelimit"
)

// A login is limited by address, and by the account's failed attempts.
func ExampleLimiter_Handler() {
	limiter, err := ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{
		{Name: "ip", Limit: ratelimit.Limit{Count: 20, Per: time.Minute}},
		{
			Name: "account", Key: keyfunc.JSONField("email"),
			Limit:    ratelimit.Limit{Count: 2, Per: time.Hour},
			ChargeIf: func(status int) bool { return status == http.StatusUnauthorized },
		},
	}})
	if err != nil {
		log.Fatal(err)
	}
	login := limiter.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "wrong password", http.StatusUnauthorized)
	}))

	for _, email := range []string{"ann@example.com", "Ann@Example.com", " ann@example.com"} {
		w := httptest.NewRecorder()
		login.ServeHTTP(w, httptest.NewRequest("POST", "/login", strings.NewReader(`{"email":"`+email+`"}`)))
		fmt.Println(w.Code, w.Header().Values("Retry-After"))
	}
	// Output:
	// 401 []
	// 401 []
	// 429 [1800]
}

func ExampleLimiter_Allow() {
	limiter, err := ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{
		{Limit: ratelimit.Limit{Count: 1000, Per: 24 * time.Hour}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		err := limiter.Allow(context.Background(), ratelimit.Claim{Key: "tenant-7", Cost: 600})
		fmt.Println(err == nil)
	}
	// Output:
	// true
	// false
}

func ExampleLimiter_Transport() {
	limiter, err := ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{
		{Limit: ratelimit.Limit{Count: 100, Per: time.Second, Burst: 1}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: limiter.Transport(nil), Timeout: 10 * time.Second}

	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for range 2 { // the second call waits its turn
		response, err := client.Get(server.URL)
		if err != nil {
			log.Print(err)
			return
		}
		_ = response.Body.Close()
		fmt.Println(response.Status)
	}
	// Output:
	// 404 Not Found
	// 404 Not Found
}

func ExampleParseLimit() {
	fmt.Println(ratelimit.ParseLimit("5 per 15 Minutes"))
	// Output: 5/15m <nil>
}
