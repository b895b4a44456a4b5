package main

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/load"
)

// A scene is the same traffic, played against differently built shops.
type scene struct {
	title, story string
	groups       []load.Group
	takes        []take
	fault        func(*service.Shop, *service.Recommender) // what breaks when the trouble starts
}

type take struct {
	title  string
	config service.Config
}

var scenes = []scene{{
	title:  "ONE CLIENT FLOODS THE SEARCH",
	story:  "It sends 4 times what the database can take.",
	groups: []load.Group{browsing, paying, flood(1000, 1)},
	takes:  []take{{"Without scupper", service.Config{Without: service.AllGuards}}, {"With rate limits", service.Config{Without: service.Shedder}}},
}, {
	title:  "5,000 ADDRESSES FLOOD THE SEARCH",
	story:  "Each asks less often than a real user, and together they send 6 times what the database can take.",
	groups: []load.Group{browsing, searching, paying, flood(1500, 5000)},
	takes:  []take{{"With rate limits only", service.Config{Without: service.Shedder}}, {"With the shedder too", service.Config{}}},
}, {
	title:  "THE RECOMMENDATIONS SERVICE HANGS",
	story:  "The page that calls it holds a database connection meanwhile.",
	groups: []load.Group{browsing, paying, related},
	takes:  []take{{"Without scupper", service.Config{Without: service.AllGuards}}, {"With breaker, bulkhead", service.Config{}}},
	fault:  func(_ *service.Shop, recommender *service.Recommender) { recommender.Hung.Store(true) },
}, {
	title:  "THE DATABASE DIES",
	story:  "Every query fails.",
	groups: []load.Group{browsing, paying},
	takes:  []take{{"Without scupper", service.Config{Without: service.AllGuards}}, {"With stale pages", service.Config{}}},
	fault:  func(shop *service.Shop, _ *service.Recommender) { shop.SetDatabaseDown(true) },
}}

var secret = []byte(rand.Text())

// from returns the header of the nth user on a network reserved for testing.
func from(network, n int) []string {
	return []string{"X-Forwarded-For", fmt.Sprintf("198.%d.%d.%d", 18+network, n>>8&255, n&255)}
}

// The normal users start first, and so are regulars by the time that the trouble does.
const troubleStart = 2500 * time.Millisecond

var browsing = load.Group{Name: "browsing", Rate: 100, Request: func(n int) load.Request {
	return load.Request{Method: "GET", Path: fmt.Sprint("/products/", 1+n%6), Header: from(0, n%100)}
}}

var searching = load.Group{Name: "searching", Rate: 20, Request: func(n int) load.Request {
	return load.Request{Method: "GET", Path: "/search?q=rope", Header: from(0, n%100)}
}}

var related = load.Group{Name: "recommendations", Rate: 100, Request: func(n int) load.Request {
	return load.Request{Method: "GET", Path: fmt.Sprintf("/products/%d/related", 1+n%6), Header: from(0, n%100)}
}}

var paying = load.Group{Name: "paying", Rate: 25, Request: func(n int) load.Request {
	token := service.Token(secret, fmt.Sprint("customer-", n%50))
	return load.Request{Method: "POST", Path: "/checkout", Header: append(from(0, 100+n%50), "Authorization", "Bearer "+token), Body: `{"product":1}`}
}}

func flood(rate float64, clients int) load.Group {
	return load.Group{Name: "flooding", Rate: rate, From: troubleStart, Request: func(n int) load.Request {
		return load.Request{Method: "GET", Path: "/search?q=anchor", Header: from(1, n%clients)}
	}}
}
