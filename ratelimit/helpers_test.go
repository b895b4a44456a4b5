package ratelimit_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/ratelimit"
)

func limit(text string) ratelimit.Limit { return Must(ratelimit.ParseLimit(text)) }

func limiter(rules ...ratelimit.Rule) *ratelimit.Limiter {
	return Must(ratelimit.New(ratelimit.Config{Rules: rules}))
}

// echoStatus answers with the status in the X-Status header, or 200.
var echoStatus = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if status, err := strconv.Atoi(r.Header.Get("X-Status")); err == nil {
		w.WriteHeader(status)
	}
})

// expect sends a request once for each status in want, such as "200 200 429".
func expect(t *testing.T, h http.Handler, want, line string, headers ...string) {
	t.Helper()
	var got []string
	for range strings.FieldsSeq(want) {
		got = append(got, strconv.Itoa(Serve(h, Request(line, headers...)).Code))
	}
	Equal(t, line+" "+strings.Join(headers, " "), strings.Join(got, " "), want)
}
