package degrade

import (
	"cmp"
	"net/http"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
)

var peer = keyfunc.Peer()

// visit is one request's dealings with a cache.
type visit struct {
	*Cache
	writer  http.ResponseWriter // nil for an outgoing call
	request *http.Request
	arrived *http.Request // as the outermost cache has it, or nil if that is this one
	userKey string
	flight  *flight // that it leads
	began   uint64  // on the fence's clock

	// The request as it arrived: handlers further in may remove what they have read.
	path, query         string
	encodings           []string
	headers             int
	cookie, credentials bool
	searched            bool // every header was searched for credentials, not just the two standard ones
	hasBody             bool

	refreshing bool // it is the one request that goes through to renew its entry
}

// begin fills in a zero visit where it lies: copying one costs as much. The writer is nil for an outgoing call.
func (v *visit) begin(c *Cache, w http.ResponseWriter, r *http.Request) {
	v.Cache, v.writer, v.request = c, w, r
	v.hasBody, v.began = r.ContentLength != 0, fenceClock.Load()
	if v.outgoing() {
		v.hasBody = r.Body != nil && r.Body != http.NoBody
	}
	h := v.request.Header
	if len(h) > 0 {
		v.headers, v.encodings, v.cookie = len(h), h[acceptEncoding], hasCookie(v.request)
		v.credentials = v.cookie || len(h["Authorization"]) > 0
	}
	if c.optedIn || v.outgoing() || c.ladder.variesByCredential.Load() {
		v.path, v.query = r.URL.Path, r.URL.RawQuery
		v.searched, v.credentials = true, v.credentials || hasCredentials(v.request)
	}
	if c.user != nil {
		v.userKey = c.user(r)
		if v.userKey == keyfunc.Ambiguous {
			v.userKey = ""
		}
	}
}

func (v *visit) outgoing() bool { return v.writer == nil }

// outermostRequest returns the request without what middleware between two caches did to a copy of it.
// A user's reads and writes are alike there, whichever caches they go on to.
func (v *visit) outermostRequest() *http.Request { return cmp.Or(v.arrived, v.request) }

func (v *visit) address() address {
	if v.outgoing() {
		return outgoingAddress(v.request)
	}
	return incomingAddress(v.request)
}

func (v *visit) variant(names []string) string { return variant(names, v.request.Header, v.encodings) }

// page returns the tag of the request's entries for an audience, in every encoding.
func (v *visit) page(who audience, vary []string) tag {
	return tagOf(tagPage, v.address(), slotKey{audience: who, variant: v.variant(besidesEncoding(vary))})
}

func (v *visit) client() tag {
	if v.outgoing() {
		return tagOf(tagClient, address{}, guard.Caller(v.request))
	}
	return tagOf(tagClient, address{}, guard.Client(v.writer, v.request))
}

// asker returns the tag of the client together with its credentials.
func (v *visit) asker(client tag) tag {
	for t := range traitsOf(v.request) {
		if t.strength("") > 0 {
			client += tagOf(tagClient, address{}, t)
		}
	}
	return client
}

// anonymous reports whether the request came with no credentials.
func (v *visit) anonymous() bool {
	return !v.credentials && (v.searched || len(v.request.Header) >= v.headers && !hasCredentials(v.request))
}

// own returns the audience of responses that are not public, and whether the request
// is in it.
func (v *visit) own() (audience, bool) {
	if !v.optedIn {
		return audience{}, false
	}
	who := audience{v.Cache, v.userKey, v.path, v.query}
	if v.perUser {
		return who, v.userKey != ""
	}
	return who, !v.credentials
}

// audiences yields those whose responses the request may be given.
func (v *visit) audiences(yield func(audience) bool) {
	if who, ok := v.own(); ok && !yield(who) {
		return
	}
	if !v.perUser {
		yield(audience{})
	}
}

// byLevel returns the entry to serve without calling the handler, if there is one.
// The caller must land the visit, since it may now lead a flight.
func (v *visit) byLevel() (*entry, time.Duration) {
	l, now := v.ladder, v.ladder.now()
	if v.refreshing || v.request.Header["Upgrade"] != nil {
		return nil, now
	}
	e, _ := l.storage.find(v, now)
	if e != nil && now-e.born <= l.config.MaxAge {
		due := e.nextRefresh.Load()
		if int64(now) < due || !v.mayRefresh(e) {
			return e, now
		}
		v.refreshing = e.nextRefresh.CompareAndSwap(due, int64(now+l.config.Refresh))
		if v.refreshing {
			return nil, now
		}
		return e, now
	}
	// Wait only for a call whose response could be shared.
	if _, own := v.own(); (own || e != nil) && v.mayStore() && v.follow() {
		now = l.now()
		if e, _ := l.storage.find(v, now); e != nil && now-e.born <= l.config.MaxAge {
			return e, now
		}
	}
	return nil, now
}

// byError returns the entry to serve in place of an error, if there is one.
func (v *visit) byError() (*entry, time.Duration) {
	if v.ladder.base.Shadow() || !isRead(v.request.Method) {
		return nil, 0
	}
	now := v.ladder.now()
	if e, _ := v.ladder.storage.find(v, now); e != nil && now-e.born <= e.onError {
		return e, now
	}
	return nil, 0
}

// isPlainGet reports whether the request is of the kind whose responses are kept.
func (v *visit) isPlainGet() bool {
	return (v.request.Method == http.MethodGet || v.request.Method == "") && !v.hasBody
}

// mayStore reports whether the request allows its response to be kept.
func (v *visit) mayStore() bool {
	if !v.isPlainGet() || forbidsStoring(v.request) {
		return false
	}
	if v.perUser {
		return v.userKey != ""
	}
	return !v.cookie
}
