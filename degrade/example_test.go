package degrade_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/keyfunc"
)

func ExampleLadder_Shared() {
	ladder, err := degrade.New(degrade.Config{})
	if err != nil {
		log.Fatal(err)
	}
	databaseUp := true
	catalogue := ladder.Shared().Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !databaseUp {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		_, _ = fmt.Fprint(w, "six products")
	}))

	for _, databaseUp = range []bool{true, false} {
		w := httptest.NewRecorder()
		catalogue.ServeHTTP(w, httptest.NewRequest("GET", "/products", nil))
		fmt.Println(w.Code, w.Body, w.Header().Values("Cache-Status"))
	}
	// Output:
	// 200 six products []
	// 200 six products ["degrade"; fwd=stale; fwd-status=500]
}

// A feature flag drives the level. A flag service's client, or a watch on a Consul
// or etcd key, keeps the text up to date.
func ExampleConfig_source() {
	var flag atomic.Value
	flag.Store("Read-Only")

	ladder, err := degrade.New(degrade.Config{Source: func() (level degrade.Level, ok bool) {
		err := level.UnmarshalText([]byte(flag.Load().(string)))
		return level, err == nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ladder.Level())
	// Output: read_only
}

func ExampleLadder_PerUser() {
	ladder, err := degrade.New(degrade.Config{})
	if err != nil {
		log.Fatal(err)
	}
	type userKey struct{} // under which authentication puts the verified name
	databaseUp := true
	orders := ladder.PerUser(keyfunc.Context(userKey{})).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !databaseUp {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		_, _ = fmt.Fprint(w, "orders of ", r.Context().Value(userKey{}))
	}))
	get := func(user string) {
		w, ctx := httptest.NewRecorder(), context.WithValue(context.Background(), userKey{}, user)
		orders.ServeHTTP(w, httptest.NewRequestWithContext(ctx, "GET", "/orders", nil))
		fmt.Printf("%d %q\n", w.Code, w.Body)
	}

	get("ann")
	databaseUp = false
	get("ann")
	get("bob")
	// Output:
	// 200 "orders of ann"
	// 200 "orders of ann"
	// 500 ""
}
