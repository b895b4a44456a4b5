package shed_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/scupper-go/scupper/shed"
)

func ExampleShedder_Handler() {
	shedder, err := shed.New(shed.Config{})
	if err != nil {
		log.Fatal(err)
	}
	handler := shedder.Handler(http.NotFoundHandler())

	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil))
	fmt.Println(shedder.Stats().Admitted)
	// Output: 1
}

func ExampleShedder_Acquire() {
	shedder, err := shed.New(shed.Config{MaxConcurrent: 1})
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		permit, err := shedder.Acquire(context.Background(), shed.Work{Key: "tenant-7", Route: "report"})
		fmt.Println(err == nil)
		defer permit.Release()
	}
	// Output:
	// true
	// false
}

func ExampleDeadlines() {
	deadlines, err := shed.NewDeadlines(shed.DeadlinesConfig{Default: time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	handler := deadlines.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
	}))

	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
	fmt.Println(w.Code)
	// Output: 504
}
