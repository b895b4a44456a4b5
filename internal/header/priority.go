package header

import (
	"maps"
	"net/http"
)

// Priority carries a request's priority between services. In lower case it is a valid key of gRPC metadata.
const Priority = "Scupper-Priority"

// WithPriority returns r with value as its [Priority] header, or with none if value is empty. It
// changes only a copy.
func WithPriority(r *http.Request, value string) *http.Request {
	if _, has := r.Header[Priority]; !has && value == "" {
		return r
	}
	h := make(http.Header, len(r.Header)+1)
	maps.Copy(h, r.Header)
	delete(h, Priority)
	if value != "" {
		h[Priority] = []string{value}
	}
	r = r.WithContext(r.Context())
	r.Header = h
	return r
}
