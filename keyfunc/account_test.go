package keyfunc_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
)

const (
	urlencoded = "application/x-www-form-urlencoded"
	multipart  = "multipart/form-data; boundary=b"
)

var ann = keyfunc.Account("ann@example.com")

// post sends a body of unknown length.
func post(query, contentType, body string) *http.Request {
	r := httptest.NewRequest("POST", "/login", io.MultiReader(strings.NewReader(body)))
	r.URL.RawQuery = query
	r.Header.Set("Content-Type", contentType)
	return r
}

func parts(values ...string) string {
	var body strings.Builder
	for _, value := range values {
		body.WriteString("--b\r\nContent-Disposition: form-data; name=\"email\"\r\n\r\n" + value + "\r\n")
	}
	return body.String() + "--b--\r\n"
}

func checkAccount(t *testing.T, key keyfunc.Func, query, contentType, body, want string) {
	t.Helper()
	r := post(query, contentType, body)
	for range 2 {
		if got := key(r); got != want {
			t.Errorf("key of %q %.60q = %q, want %q", query, body, got, want)
		}
	}
	Equal(t, "the body is intact", string(Must(io.ReadAll(r.Body))) == body, true)
}

func TestJSONField(t *testing.T) {
	for body, want := range map[string]string{
		`{"password":{"email":"bo"},"email":"ann@example.com"}`:     ann,
		"\uFEFF { \"EMAIL\" : \" Ann@Example.COM\\u200b\\n\" }":     ann,
		`{"\u0065mail":"ann@example.com"} {"email":"bo"}`:           ann,
		`{"email":"ann@example.com","Email":"ANN@example.com"}`:     ann,
		`{"email":12345678901234567890}`:                            keyfunc.Account("12345678901234567890"),
		`{"email":"bo","email":"ann@example.com"}`:                  keyfunc.Ambiguous,
		`{"email":"bo","eMail":"ann@example.com"}`:                  keyfunc.Ambiguous,
		`{"email":"ann@example.com","email":null}`:                  keyfunc.Ambiguous,
		`{"email":["ann@example.com"]}`:                             keyfunc.Ambiguous,
		`{"a":01,"email":"ann@example.com"}`:                        keyfunc.Ambiguous,
		strings.Repeat(" ", 64<<10) + `{"email":"ann@example.com"}`: keyfunc.Ambiguous,
		`{"email":"ann@example.com"`:                                keyfunc.Ambiguous,
		`{` + strings.Repeat(`"email":1,`, 100) + `"a":1}`:          keyfunc.Ambiguous,
		`{}`: "", ``: "", `[1]`: "", `email=bo`: "", `{"email":null}`: "",
	} {
		checkAccount(t, keyfunc.JSONField("email"), "", "text/plain", body, want)
	}
	nested := keyfunc.JSONField("user", "email")
	checkAccount(t, nested, "", "", `{"email":"bo","user":{"email":"ann@example.com"}}`, ann)
	checkAccount(t, nested, "", "", `{"user":{"email":"bo"},"uſer":{"email":"ann@example.com"}}`, keyfunc.Ambiguous)
}

func TestFormField(t *testing.T) {
	for _, test := range [][4]string{
		{"", urlencoded, "password=x&email=+Ann%40example.com", ann},
		{"", "Application/X-WWW-Form-Urlencoded; charset", "email=ann@example.com", ann},
		{"email=ann@example.com", "text/plain", "email=bo", ann},
		{"", multipart, parts("ann@example.com"), ann},
		{"", urlencoded, "password=x", ""},
		{"email=bo", urlencoded, "email=ann@example.com", keyfunc.Ambiguous},
		{"", urlencoded, "email=bo&EMAIL=ann@example.com", keyfunc.Ambiguous},
		{"", urlencoded, "email=bo&x=1;email=ann@example.com", keyfunc.Ambiguous},
		{"", urlencoded, "email=bo&x=" + strings.Repeat("x", 64<<10), keyfunc.Ambiguous},
		{"", multipart, parts("bo", "ann@example.com"), keyfunc.Ambiguous},
	} {
		checkAccount(t, keyfunc.FormField("email"), test[0], test[1], test[2], test[3])
	}
	for contentType, body := range map[string]string{urlencoded: "email=ann@example.com", multipart: parts("ann@example.com")} {
		r := post("", contentType, body)
		r.FormValue("email")
		Equal(t, "key of a form already parsed", keyfunc.FormField("email")(r), ann)
	}
}

func TestLoginThatTakesEitherEncoding(t *testing.T) {
	key := keyfunc.Same(keyfunc.FormField("email"), keyfunc.JSONField("email"))
	checkAccount(t, key, "", urlencoded, "email=ann@example.com", ann)
	checkAccount(t, key, "", "application/json", `{"email":"ann@example.com"}`, ann)
	checkAccount(t, key, "email=decoy", "application/json", `{"email":"ann@example.com"}`, keyfunc.Ambiguous)
}

func TestBodyThatCannotBeRead(t *testing.T) {
	broken := errors.New("broken")
	r := post("", "", "")
	r.Body = io.NopCloser(io.MultiReader(strings.NewReader(`{"email":"bo"}`), iotest.ErrReader(broken)))
	Equal(t, "key", keyfunc.JSONField("email")(r), keyfunc.Ambiguous)
	body, err := io.ReadAll(r.Body)
	Equal(t, "body", string(body), `{"email":"bo"}`)
	Equal(t, "error", err, broken)

	r = post("", "", "\x1f\x8b")
	r.Header.Set("Content-Encoding", "gzip")
	Equal(t, "key of a compressed body", keyfunc.JSONField("email")(r), keyfunc.Ambiguous)
}

// The account charged is the one that a handler would log in to.
func sameAccount(t *testing.T, key, seenByHandler string) {
	if key != keyfunc.Ambiguous && seenByHandler != "" && key != keyfunc.Account(seenByHandler) {
		t.Errorf("the handler sees %q, but the key is %q", seenByHandler, key)
	}
}

func FuzzJSONField(f *testing.F) {
	f.Add(`{"email":"a","x":[{"email":1}],"EMAIL":"A"}`)
	f.Fuzz(func(t *testing.T, body string) {
		r := post("", "", body)
		key := keyfunc.JSONField("email")(r)
		var login struct{ Email string }
		_ = json.NewDecoder(r.Body).Decode(&login)
		sameAccount(t, key, login.Email)
	})
}

func FuzzFormField(f *testing.F) {
	f.Add("email=a", urlencoded, "x=1&email=%41")
	f.Add("", multipart, parts("a", "A"))
	f.Fuzz(func(t *testing.T, query, contentType, body string) {
		r := post(query, contentType, body)
		key := keyfunc.FormField("email")(r)
		sameAccount(t, key, r.FormValue("email"))
		sameAccount(t, key, r.PostFormValue("email"))
	})
}
