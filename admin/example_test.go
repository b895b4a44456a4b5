package admin_test

import (
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"

	"github.com/scupper-go/scupper/admin"
	"github.com/scupper-go/scupper/degrade"
)

func Example() {
	ladder, err := degrade.New(degrade.Config{})
	if err != nil {
		log.Fatal(err)
	}
	console, err := admin.New(admin.Config{
		Logger: slog.New(slog.DiscardHandler),
		Authorize: func(r *http.Request) (string, bool) { // behind a proxy that signs operators in
			operator := r.Header.Get("X-Forwarded-User")
			return operator, operator != ""
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer console.Close()
	fmt.Println(console.Add(ladder))

	r := httptest.NewRequest(http.MethodPost, "/admin/level?value=stale&for=30m", nil)
	r.Header.Set("X-Forwarded-User", "on-call")
	console.ServeHTTP(httptest.NewRecorder(), r)
	fmt.Println(ladder.Level())
	// Output:
	// <nil>
	// stale
}
