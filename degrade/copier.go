package degrade

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// maxKeyBytes bounds the part of an entry that a client chooses.
const maxKeyBytes = 8 << 10

// copier collects a response as it streams by.
type copier struct {
	ladder   *Ladder
	address  address
	audience audience
	vary     []string
	variant  string
	writes   uint64

	entry  *entry // nil once it has been kept or dropped
	length int    // as declared, or -1
	held   int64  // of the shelf's allowance for copying
}

func newCopier(v *visit, who audience, vary []string, d directives, h http.Header, before []field) *copier {
	l, now := v.ladder, v.ladder.now()
	c := &copier{ladder: l, address: v.address(), audience: who, vary: vary, variant: variant(vary, v.request.Header), writes: v.writes, length: -1}
	if length, err := strconv.Atoi(h.Get("Content-Length")); err == nil {
		c.length = length
	}
	if c.length > l.config.MaxEntryBytes || len(c.address.host)+len(c.address.path)+len(c.address.query)+len(c.variant) > maxKeyBytes {
		v.forget()
		return nil
	}
	c.entry = &entry{header: setSince(before, h), born: now - seconds(h.Get("Age")), onError: l.config.MaxAgeOnError}
	if !v.optedIn && !v.outgoing {
		c.entry.header = slices.DeleteFunc(c.entry.header, func(f field) bool { return !describesContent(f.name) })
	}
	if d.limited {
		c.entry.onError = min(c.entry.onError, d.onError)
	}
	c.entry.nextRefresh.Store(int64(now + l.config.Refresh))
	return c
}

// setSince returns the headers that have been set since a snapshot.
func setSince(before []field, h http.Header) []field {
	fields := make([]field, 0, len(h)+1)
	for name, values := range h {
		f := field{name: name, values: values}
		if i := slices.IndexFunc(before, func(f field) bool { return f.name == name }); i >= 0 {
			if old := before[i].values; len(values) >= len(old) && slices.Equal(values[:len(old)], old) {
				f.values, f.appended = values[len(old):], true
			}
		}
		if (len(f.values) > 0 || !f.appended) && replayable(name, h) {
			f.values, f.appended = slices.Clip(slices.Clone(f.values)), f.appended || strings.EqualFold(name, "Vary")
			fields = append(fields, f)
		}
	}
	return fields
}

// write adds to the body, and reports whether the response is still to be kept.
func (c *copier) write(p []byte) bool {
	e, shelf := c.entry, c.ladder.shelf
	if e == nil {
		return false
	}
	if size, most := len(e.body)+len(p), c.ladder.config.MaxEntryBytes; size > cap(e.body) {
		room := int64(min(max(size, c.length, 2*cap(e.body)), most))
		total := shelf.copying.Add(room - c.held)
		if c.held = room; size > most || total > shelf.maxCopying {
			c.drop()
			return false
		}
		e.body = append(make([]byte, 0, room), e.body...)
	}
	e.body = append(e.body, p...)
	return true
}

// keep shelves the response, if it is whole.
func (c *copier) keep() {
	e := c.entry
	if c.drop(); e != nil && (c.length < 0 || c.length == len(e.body)) {
		e.header = append(e.header, field{name: "Content-Length", values: []string{strconv.Itoa(len(e.body))}})
		c.ladder.shelf.put(c.address, c.audience, c.vary, c.variant, c.writes, e)
	}
}

func (c *copier) drop() {
	c.ladder.shelf.copying.Add(-c.held)
	c.entry, c.held = nil, 0
}
