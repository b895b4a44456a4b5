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

func ExampleDrainer() {
	// In production, Delay is longer than the load balancer takes to notice.
	drainer, err := shed.NewDrainer(shed.DrainerConfig{Delay: time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", drainer.Ready)
	server := &http.Server{Handler: drainer.Handler(mux), ReadHeaderTimeout: 5 * time.Second}
	probe := func() {
		w := httptest.NewRecorder()
		server.Handler.ServeHTTP(w, httptest.NewRequest("GET", "/readyz", nil))
		fmt.Println(w.Code)
	}
	probe()

	// On SIGTERM:
	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()
	if err := drainer.Shutdown(ctx, server); err != nil {
		log.Print(err)
	}
	probe()
	// Output:
	// 200
	// 503
}
