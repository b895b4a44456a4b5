package degrade

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// entry is a complete 200. Once it is stored, only nextRefresh changes.
type entry struct {
	header []field
	body   []byte

	born        time.Duration // less the Age that it came with
	onError     time.Duration // the greatest age at which it may stand in for an error
	useful      time.Duration // the greatest age at which it may be served at all
	nextRefresh atomic.Int64
}

// field is a header that the handler set.
type field struct {
	name     string
	values   []string
	appended bool // to what a middleware further out had set
}

// newEntry returns an entry with no body for a response that has just come.
func (l *Ladder) newEntry(fields []field, d directives, age time.Duration) *entry {
	now := l.now()
	e := &entry{header: fields, born: now - age, onError: l.config.MaxAgeOnError}
	if d.limited {
		e.onError = min(e.onError, d.onError)
	}
	e.useful = max(e.onError, l.config.MaxAge)
	e.nextRefresh.Store(int64(now + l.config.Refresh))
	return e
}

func (e *entry) expired(now time.Duration) bool { return now-e.born > e.useful }

// get returns the first value of one of the entry's headers, or "".
func (e *entry) get(name string) string {
	for _, f := range e.header {
		if len(f.values) > 0 && strings.EqualFold(f.name, name) {
			return f.values[0]
		}
	}
	return ""
}

// weight returns the bytes that the entry takes.
func (e *entry) weight() int {
	const fieldOverhead, valueOverhead = 48, 32
	weight := cap(e.body) + cap(e.header)*fieldOverhead
	for _, f := range e.header {
		weight += len(f.name)
		for _, value := range f.values {
			weight += valueOverhead + len(value)
		}
	}
	return weight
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
