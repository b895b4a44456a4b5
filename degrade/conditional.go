package degrade

import (
	"net/http"
	"slices"
	"strings"
)

// sameETag compares two entity tags weakly (RFC 9110, 8.8.3.2).
func sameETag(a, b string) bool {
	return a != "" && strings.TrimPrefix(strings.TrimSpace(a), "W/") == strings.TrimPrefix(b, "W/")
}

// heldBy reports whether a request's conditions say that its client has the entry already.
func (e *entry) heldBy(request http.Header) bool {
	if lines := request["If-None-Match"]; len(lines) > 0 {
		etag := e.get("Etag")
		for _, line := range lines {
			for candidate := range strings.SplitSeq(line, ",") {
				if candidate == "*" || sameETag(candidate, etag) {
					return true
				}
			}
		}
		return false
	}
	if dates := request["If-Modified-Since"]; len(dates) > 0 {
		since, err := http.ParseTime(dates[0])
		modified, unknown := http.ParseTime(e.get("Last-Modified"))
		return err == nil && unknown == nil && !modified.After(since)
	}
	return false
}

// isNamedBy reports whether a request's condition names this version and no other.
func (e *entry) isNamedBy(request http.Header) bool {
	if lines := request["If-None-Match"]; len(lines) > 0 {
		return len(lines) == 1 && sameETag(lines[0], e.get("Etag"))
	}
	since := request.Get("If-Modified-Since")
	return since != "" && since == e.get("Last-Modified")
}

// isConfirmedBy reports whether a 304 is about this version (RFC 9111, 4.3.4).
func (e *entry) isConfirmedBy(response, request http.Header) bool {
	if etag := response.Get("Etag"); etag != "" {
		return sameETag(etag, e.get("Etag"))
	}
	return e.isNamedBy(request)
}

// mayRefresh reports whether the response to the request would renew or replace an entry.
func (v *visit) mayRefresh(e *entry) bool {
	h := v.request.Header
	unconditional := h["If-None-Match"] == nil && h["If-Modified-Since"] == nil
	return v.mayStore() && h["Range"] == nil && (unconditional || e.isNamedBy(h))
}

// renew makes the request's entry young again if a 304 confirms it, with that response's terms of use.
func (v *visit) renew(h http.Header) {
	l := v.ladder
	d, restated := parseDirectives(h["Cache-Control"]), h["Cache-Control"] != nil
	if restated && !v.permits(d) || !v.mayStore() {
		return
	}
	old, key := l.storage.find(v, l.now())
	if old == nil || !old.isConfirmedBy(h, v.request.Header) || restated && !d.public && key.audience.cache == nil {
		return
	}
	fields := slices.Clone(old.header)
	for _, name := range [...]string{"Cache-Control", "Expires"} {
		if values := h[name]; values != nil {
			fields = slices.DeleteFunc(fields, func(f field) bool { return f.name == name })
			fields = append(fields, field{name: name, values: slices.Clone(values)})
		}
	}
	if !restated {
		d.limited, d.onError = true, old.onError
	}
	renewed := l.newEntry(fields, d, ageOf(h))
	renewed.body = old.body
	if renewed.born > old.born {
		l.storage.put(v, v.place(key.audience, key.selector.names), renewed)
	}
}
