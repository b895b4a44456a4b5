package degrade_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

type signedIn struct{}

// signIn removes the Authorization header that it has read, and sends strangers to the login.
func signIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user := r.Header.Get("Authorization")
		r.Header.Del("Authorization")
		if session, err := r.Cookie("PHPSESSID"); err == nil {
			user = "user " + session.Value
		}
		if token := r.Header.Get("Api-Key"); token != "" { // this scheme names the user on a copy
			user, r = "owner of "+token, r.Clone(r.Context())
			r.Header.Set("User", user)
		}
		if user == "" {
			http.Redirect(w, r, "/login", http.StatusSeeOther)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), signedIn{}, user)))
	})
}

func TestWritesOnARealServer(t *testing.T) {
	const analytics, csrf = "PHPSESSID=alice; _ga_1=GS1.1.170000000", "PHPSESSID=alice; csrf_token=000000000"
	for name, test := range map[string]struct {
		perUser                bool
		header, reader, writer string
		location               string // of the answer to the DELETE
		want                   int
	}{
		"shared":                     {false, "Authorization", "", "alice", "", 500},
		"shared, sent to the list":   {false, "Authorization", "", "alice", "/notes/?deleted=1", 500},
		"shared, by a stranger":      {false, "Authorization", "", "", "", 200},
		"shared, sent home":          {false, "Authorization", "", "alice", "/", 200},
		"own":                        {true, "Authorization", "alice", "alice", "", 500},
		"own, sent home":             {true, "Authorization", "alice", "alice", "/", 500},
		"by a stranger at that peer": {true, "Authorization", "alice", "", "", 200},
		"named on a copy":            {true, "Api-Key", "alice", "alice", "", 500},
		"with new analytics":         {true, "Cookie", analytics + "1", analytics + "2", "", 500},
		"with a new CSRF token":      {true, "Cookie", csrf + "1", csrf + "2", "", 500},
		"by one who also consents":   {true, "Cookie", "PHPSESSID=alice; cookies=yes", "PHPSESSID=bob; cookies=yes", "", 200},
	} {
		t.Run(name, func(t *testing.T) {
			var failing atomic.Bool
			note := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case failing.Load():
					w.WriteHeader(http.StatusInternalServerError)
				case r.Method == http.MethodDelete && test.location != "":
					http.Redirect(w, r, test.location, http.StatusSeeOther)
				default:
					_, _ = io.WriteString(w, "note")
				}
			})
			l, mux := Must(degrade.New(degrade.Config{})), http.NewServeMux()
			read := l.Shared().Handler(note)
			if test.perUser {
				read = signIn(l.PerUser(keyfunc.Context(signedIn{})).Handler(note))
			}
			mux.Handle("GET /notes/{id}", read)
			mux.Handle("DELETE /notes/{id}", signIn(note))
			server := httptest.NewServer(l.Handler(mux))
			defer server.Close()
			send := func(line, credential string) int {
				method, path, _ := strings.Cut(line, " ")
				r := Must(http.NewRequestWithContext(t.Context(), method, server.URL+path, nil))
				if credential != "" {
					r.Header.Set(test.header, credential)
				}
				response := Must(server.Client().Transport.RoundTrip(r))
				_ = response.Body.Close()
				return response.StatusCode
			}
			send("GET /notes/1?fields=text", test.reader)
			send("DELETE /notes/1", test.writer)
			failing.Store(true)
			Equal(t, "status", send("GET /notes/1?fields=text", test.reader), test.want)
		})
	}
}
