package breaker_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
)

func ExampleBreaker_Acquire() {
	circuit, err := breaker.New(breaker.Config{Failures: 2, WindowTime: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	query := func(ctx context.Context) (err error) {
		permit, err := circuit.Acquire(ctx, "orders")
		if err != nil {
			return err
		}
		defer func() { permit.Done(err) }()
		return errors.New("connection refused")
	}
	for range 2 {
		fmt.Println(query(context.Background()), circuit.State("orders"))
	}
	// Output:
	// connection refused closed
	// connection refused open
}

func ExampleBreaker_Handler() {
	circuit, err := breaker.New(breaker.Config{FallbackHandler: http.RedirectHandler("/best-sellers", http.StatusFound)})
	if err != nil {
		log.Fatal(err)
	}
	handler := circuit.Handler(http.NotFoundHandler())

	circuit.ForceOpen(breaker.All)
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest("GET", "/recommendations", nil))
	fmt.Println(w.Header().Get("Location"))
	// Output: /best-sellers
}

func ExampleBreaker_Do() {
	circuit, err := breaker.New(breaker.Config{Failures: 1, WindowTime: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range []error{sql.ErrNoRows, errors.New("connection refused")} {
		err := circuit.Do(context.Background(), "orders", func(context.Context) error { return result })
		fmt.Println(err, circuit.State("orders"))
	}
	// Output:
	// sql: no rows in result set closed
	// connection refused open
}

func ExampleBreaker_Transport() {
	circuit, err := breaker.New(breaker.Config{Failures: 2, WindowTime: time.Minute, OpenFor: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: circuit.Transport(nil)}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	for range 3 {
		response, err := client.Get(server.URL)
		if rej, refused := errors.AsType[*scupper.Rejection](err); refused {
			fmt.Println(rej.Reason)
		} else if err == nil {
			fmt.Println(response.Status)
			_ = response.Body.Close()
		}
	}
	// Output:
	// 502 Bad Gateway
	// 502 Bad Gateway
	// breaker_open
}
