package bulkhead_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/scupper-go/scupper/bulkhead"
)

func ExampleBulkhead_Acquire() {
	reports, err := bulkhead.New(bulkhead.Config{MaxConcurrent: 10, MaxPerKey: 1})
	if err != nil {
		log.Fatal(err)
	}
	for _, tenant := range []string{"a", "b", "a"} {
		permit, err := reports.Acquire(context.Background(), tenant)
		defer permit.Release()
		fmt.Println(tenant, err)
	}
	// Output:
	// a <nil>
	// b <nil>
	// a scupper: refused by bulkhead (key): bulkhead_full, retry after 1s
}

func ExampleBulkhead_Transport() {
	perHost, err := bulkhead.New(bulkhead.Config{MaxConcurrent: 100, Guaranteed: 5})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: perHost.Transport(nil)}

	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	if response, err := client.Get(server.URL); err == nil {
		fmt.Println(perHost.Stats().InFlight)
		_ = response.Body.Close()
		fmt.Println(perHost.Stats().InFlight)
	}
	// Output:
	// 1
	// 0
}

func ExampleBulkhead_Handler() {
	reports, err := bulkhead.New(bulkhead.Config{MaxConcurrent: 1})
	if err != nil {
		log.Fatal(err)
	}
	handler := reports.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	get := func() int {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest("GET", "/report", nil))
		return w.Code
	}

	running, _ := reports.Acquire(context.Background(), "") // stands for a report in progress
	fmt.Println(get())
	running.Release()
	fmt.Println(get())
	// Output:
	// 503
	// 200
}
