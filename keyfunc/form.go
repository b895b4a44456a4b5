package keyfunc

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
)

// FormField keys by the [Account] named in a form field. It looks wherever
// Request.FormValue does: in the query, and in a URL-encoded or multipart body,
// which it leaves intact for the handler.
//
// The key is [Ambiguous] if the field appears, in any letter case, with
// different accounts, or if the body is malformed, compressed or over 64 KiB.
func FormField(name string) Func {
	return func(r *http.Request) string {
		form := formSearch{field: name}
		form.addValues(r.URL.Query())
		form.addValues(r.PostForm) // the body may have been parsed already
		if r.MultipartForm == nil && !form.addBody(r) {
			return Ambiguous
		}
		return form.key()
	}
}

type formSearch struct {
	field string
	candidates
}

func (f *formSearch) addValues(form url.Values) {
	for name, values := range form {
		if strings.EqualFold(name, f.field) {
			for _, value := range values {
				f.add(value)
			}
		}
	}
}

// addBody reports false if the body is a form that cannot be read in full.
func (f *formSearch) addBody(r *http.Request) bool {
	// As in net/http, a bad parameter does not hide the type.
	mediaType, params, _ := mime.ParseMediaType(firstValue(r.Header, "Content-Type"))
	switch mediaType {
	case "application/x-www-form-urlencoded":
		body, ok := peekBody(r)
		values, err := url.ParseQuery(string(body))
		f.addValues(values)
		return ok && err == nil
	case "multipart/form-data":
		body, ok := peekBody(r)
		return ok && f.addParts(multipart.NewReader(bytes.NewReader(body), params["boundary"]))
	}
	return true
}

func (f *formSearch) addParts(parts *multipart.Reader) bool {
	for {
		part, err := parts.NextPart()
		if err != nil {
			return errors.Is(err, io.EOF)
		}
		if strings.EqualFold(part.FormName(), f.field) {
			value, err := io.ReadAll(part)
			if err != nil {
				return false
			}
			f.add(string(value))
		}
	}
}
