package service_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper/examples/shop/service"
	"github.com/scupper-go/scupper/internal/redistest"
	. "github.com/scupper-go/scupper/internal/testkit"
)

func open(t *testing.T, config service.Config) *service.Shop {
	config.Password, config.Secret, config.Logger = "right", []byte("secret"), slog.New(slog.DiscardHandler)
	config.RedisTimeout = 10 * time.Second // so that a busy machine causes no outage
	shop := Must(service.New(config))
	t.Cleanup(func() { _ = shop.Close() })
	return shop
}

func post(shop *service.Shop, path, body, token string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+token)
	return Serve(shop.Public.Handler, r)
}

func TestAFloodOfSearchesLeavesTheRestOfTheShopOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shop := open(t, service.Config{})
		get := func(path string) *httptest.ResponseRecorder { return Serve(shop.Public.Handler, Request("GET "+path)) }
		Equal(t, "anchors found", strings.Count(get("/search?q=Anchor").Body.String(), "name"), 2)
		var limited atomic.Int32
		Parallel(100, func(int) {
			if get("/search?q=a").Code == http.StatusTooManyRequests {
				limited.Add(1)
			}
			Equal(t, "health", get("/healthz").Code, 200)
		})
		Equal(t, "product", get("/products/2").Code, 200)

		var session struct{ Token string }
		Equal(t, "error", json.Unmarshal(post(shop, "/login", `{"account":"a","password":"right"}`, "").Body.Bytes(), &session), nil)
		Equal(t, "checkout", post(shop, "/checkout", `{"product":1}`, session.Token).Body.String(), `{"cents":4900,"order":1}`+"\n")
		Equal(t, "forged session", post(shop, "/checkout", `{"product":1}`, session.Token+"0").Code, 401)
		Equal(t, "oversized body", post(shop, "/checkout", strings.Repeat(" ", 20_000)+`{"product":1}`, session.Token).Code, 400)

		// The shedder lets the surge in by steps, during which one more token may come.
		Equal(t, "all but the burst refused", limited.Load() == 85 || limited.Load() == 86, true)
		line := fmt.Sprintln(`scupper_decisions_total{guard="shop.limit",outcome="refused",reason="rate_limited",rule="GET /search"}`, limited.Load())
		Equal(t, "refusals are in the metrics", strings.Contains(Serve(shop.Internal.Handler, Request("GET /metrics")).Body.String(), line), true)
	})
}

func TestReplicasOnRedisShareFailedLogins(t *testing.T) {
	redis := redistest.Start(t)
	replicas := []*service.Shop{open(t, service.Config{Redis: redis.Client()}), open(t, service.Config{Redis: redis.Client()})}
	for i, want := range []int{401, 401, 401, 401, 401, 429, 429} {
		Equal(t, "status", post(replicas[i%2], "/login", `{"account":"a","password":"wrong"}`, "").Code, want)
	}
	Equal(t, "another account", post(replicas[0], "/login", `{"account":"b","password":"right"}`, "").Code, 200)
}

func TestWrongPasswordsDoNotLockTheOwnerOut(t *testing.T) {
	shop := open(t, service.Config{})
	login := func(from, password string) int {
		r := httptest.NewRequest(http.MethodPost, "/login", strings.NewReader(`{"account":"a","password":"`+password+`"}`))
		r.RemoteAddr = from + ":1"
		return Serve(shop.Public.Handler, r).Code
	}
	Equal(t, "the owner", login("192.0.2.1", "right"), 200)
	for _, want := range []int{401, 401, 401, 401, 401, 429} {
		Equal(t, "a guess", login("192.0.2.2", "wrong"), want)
	}
	Equal(t, "the owner, afterwards", login("192.0.2.1", "right"), 200)
}

func TestDatabaseDown(t *testing.T) {
	shop := open(t, service.Config{Operator: "console"})
	get := func(path string) *httptest.ResponseRecorder { return Serve(shop.Public.Handler, Request("GET "+path)) }
	pages := map[string]string{}
	for _, path := range []string{"/products", "/products/1", "/search?q=rope"} {
		pages[path] = get(path).Body.String()
	}
	shop.SetDatabaseDown(true)
	for _, level := range []string{"auto", "Read-Only"} {
		Equal(t, "the switch", Serve(shop.Internal.Handler, Request("POST /admin/level?value="+level, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("on-call:console")))).Code, 200)
		for path, body := range pages {
			Equal(t, path, get(path).Body.String(), body)
		}
	}
	Equal(t, "reduced recommendations", get("/products/1/related").Code, 200)
	Equal(t, "a review's Retry-After", post(shop, "/products/1/reviews", "", "").Header().Get("Retry-After"), "30")
	Equal(t, "login", post(shop, "/login", `{"account":"a","password":"right"}`, "").Code, 200)
	Equal(t, "checkout is attempted", post(shop, "/checkout", `{"product":1}`, service.Token([]byte("secret"), "a")).Code, 500)
}

func TestExportsAreOneAMinuteForAUserAndTwoAtOnceForATenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shop := open(t, service.Config{})
		token := func(account string) string { return service.Token([]byte("secret"), account) }
		export := func(account string) *httptest.ResponseRecorder { return post(shop, "/exports", "", token(account)) }
		location := export("a@one").Header().Get("Location")
		Equal(t, "the same user", export("a@one").Code, 429)
		Equal(t, "a second of the tenant", export("b@one").Code, 202)
		Equal(t, "a third", export("c@one").Code, 429)
		Equal(t, "another tenant", export("a@two").Code, 202)
		time.Sleep(2 * time.Second)
		Equal(t, "the third, later", export("c@one").Code, 202)
		for account, sees := range map[string]bool{"a@one": true, "b@one": false} {
			body := Serve(shop.Public.Handler, Request("GET "+location, "Authorization", "Bearer "+token(account))).Body.String()
			Equal(t, account+" sees it done", strings.Contains(body, `"done"`), sees)
		}
	})
}

func TestShopServesUntilItsContextEnds(t *testing.T) {
	shop := open(t, service.Config{DrainDelay: time.Millisecond})
	shop.Public.Addr, shop.Internal.Addr = fmt.Sprint("127.0.0.1:", FreePort(t)), "127.0.0.1:0"
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- shop.Serve(ctx) }()
	Eventually(t, "the shop answers", func() bool {
		response, err := http.Get("http://" + shop.Public.Addr + "/products")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	stop()
	Equal(t, "error", <-stopped, nil)
}
