package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/scupper-go/scupper/retry"
)

func ExampleRetrier_Transport() {
	retrier, err := retry.New(retry.Config{})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: retrier.Transport(nil)}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Retry-Attempt") == "" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	if response, err := client.Head(server.URL); err == nil {
		fmt.Println(response.Status)
	}
	// Output: 200 OK
}

func ExampleRetrier_Do() {
	retrier, err := retry.New(retry.Config{})
	if err != nil {
		log.Fatal(err)
	}
	results := []error{errors.New("deadlock"), retry.Permanent(errors.New("no such table"))}
	fmt.Println(retrier.Do(context.Background(), "orders", func(context.Context) (err error) {
		err, results = results[0], results[1:]
		return err
	}))
	// Output: no such table
}
