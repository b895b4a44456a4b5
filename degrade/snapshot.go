package degrade

import (
	"net/http"
	"slices"
)

// snapshot is a copy of an outgoing request, with its header names as a server reads them. A transport
// further in may change the original.
type snapshot struct {
	request http.Request
	header  http.Header
	values  []string
}

// take copies r into an empty snapshot.
func (s *snapshot) take(r *http.Request) *http.Request {
	if s.header == nil {
		s.header = make(http.Header, len(r.Header))
	}
	var misspelt []string
	for name, values := range r.Header {
		s.values = append(s.values, values...)
		s.header[name] = slices.Clip(s.values[len(s.values)-len(values):])
		if name != http.CanonicalHeaderKey(name) {
			misspelt = append(misspelt, name)
		}
	}
	slices.Sort(misspelt)
	for _, name := range misspelt {
		proper := http.CanonicalHeaderKey(name)
		s.header[proper] = append(s.header[proper], s.header[name]...)
		delete(s.header, name)
	}
	s.request = *r
	s.request.Header = s.header
	return &s.request
}

// empty forgets the request, and keeps the memory.
func (s *snapshot) empty() {
	clear(s.header)
	clear(s.values)
	s.request, s.values = http.Request{}, s.values[:0]
}
