package ratelimit_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

func TestOnlyAnotherCredentialEscapesAPause(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	for parameter, paused := range map[string]bool{
		"access_token": false, "key": false, "authorization": false, "page_access_token": false,
		"pageToken": true, "next_page_token": true, "NextToken": true, "continuation-token": true, "keywords": true, "author": true,
	} {
		l := Must(ratelimit.New(ratelimit.Config{Rules: []ratelimit.Rule{{Limit: limit("100/s")}}}))
		client := &http.Client{Transport: l.Transport(server.Client().Transport)}
		for _, value := range []string{"a", "b"} {
			if response, err := client.Get(server.URL + "?" + parameter + "=" + value); err == nil {
				_ = response.Body.Close()
			}
		}
		Equal(t, parameter+" is paused", l.Stats().Refused == 1, paused)
	}
}
