package breaker_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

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
