package degrade

import (
	"net/http"
	"strings"
	"time"

	"github.com/scupper-go/scupper/internal/guard"
	"github.com/scupper-go/scupper/keyfunc"
)

// visit is one request's dealings with a cache.
type visit struct {
	*Cache
	request *http.Request
	userKey string
	flight  *flight // that it leads
	writes  uint64  // the shelf's count of them when it began

	// The request as it arrived: handlers further in may remove what they have read.
	credentials credentials
	headers     int

	outgoing   bool
	hasBody    bool
	refreshing bool // it is the one request that goes through to renew its entry
}

func (c *Cache) visit(r *http.Request, outgoing bool) (v visit) {
	v.begin(c, r, outgoing)
	return v
}

// begin fills in a zero visit where it lies: copying one costs as much.
func (v *visit) begin(c *Cache, r *http.Request, outgoing bool) {
	v.Cache, v.request, v.outgoing = c, r, outgoing
	v.hasBody, v.headers, v.writes = r.ContentLength != 0, len(r.Header), c.ladder.shelf.writes.Load()
	if outgoing {
		v.request, v.hasBody = canonical(r), r.Body != nil && r.Body != http.NoBody
		v.headers = len(v.request.Header)
	}
	v.credentials = credentialsOf(v.request)
	if c.user != nil {
		if v.userKey = c.user(r); v.userKey == keyfunc.Ambiguous {
			v.userKey = ""
		}
	}
}

func (v *visit) address() address {
	r := v.request
	if v.outgoing {
		at := address{guard.Host(r), r.URL.EscapedPath(), r.URL.RawQuery, r.URL.Scheme == "https", true}
		if r.Host != "" && r.Host != r.URL.Host {
			at.host += " " + r.Host
		}
		return at
	}
	at := address{host: r.Host, secure: r.TLS != nil}
	if r.RequestURI == "" {
		at.path, at.query = r.URL.EscapedPath(), r.URL.RawQuery
	} else { // which is the same at every depth of a router
		at.path, at.query, _ = strings.Cut(r.RequestURI, "?")
	}
	return at
}

// own returns the audience of responses that are not public, and whether the request
// is in it.
func (v *visit) own() (audience, bool) {
	if !v.optedIn {
		return audience{}, false
	}
	who := audience{v.Cache, v.userKey, v.request.URL.Path}
	if v.perUser {
		return who, v.userKey != ""
	}
	return who, v.credentials == 0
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

// find returns the request's newest entry, however old.
func (v *visit) find() (newest *entry) {
	key, ok := v.ladder.shelf.key(v.address(), v.request.Header)
	if !ok || v.hasBody {
		return nil
	}
	for key.audience = range v.audiences {
		if e := v.ladder.shelf.get(key); e != nil && (newest == nil || e.born > newest.born) {
			newest = e
		}
	}
	return newest
}

// forget drops the request's entries, if what it was told holds for others too.
func (v *visit) forget() {
	if v.perUser || v.credentials == 0 {
		v.drop()
	}
}

func (v *visit) drop() {
	key, ok := v.ladder.shelf.key(v.address(), v.request.Header)
	if !ok {
		return
	}
	for key.audience = range v.audiences {
		v.ladder.shelf.entries.Invalidate(key)
	}
}

// byLevel returns the entry to serve without calling the handler, if there is one.
// The caller must land the visit, since it may now lead a flight.
func (v *visit) byLevel() (*entry, time.Duration) {
	config, now := &v.ladder.config, v.ladder.now()
	if v.refreshing || v.request.Header["Upgrade"] != nil {
		return nil, now
	}
	e := v.find()
	if e != nil && now-e.born <= config.MaxAge {
		due := e.nextRefresh.Load()
		if int64(now) < due || !v.mayStore() || conditional(v.request) || !e.nextRefresh.CompareAndSwap(due, int64(now+config.Refresh)) {
			return e, now
		}
		v.refreshing = true
		return nil, now
	}
	// Wait only for a call whose response could be shared.
	if _, own := v.own(); (own || e != nil) && v.mayStore() && v.follow() {
		if e, now = v.find(), v.ladder.now(); e != nil && now-e.born <= config.MaxAge {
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
	if e, now := v.find(), v.ladder.now(); e != nil && now-e.born <= e.onError {
		return e, now
	}
	return nil, 0
}

// mayStore reports whether anything about the request rules out keeping its response.
func (v *visit) mayStore() bool {
	r := v.request
	if r.Method != http.MethodGet && r.Method != "" || v.hasBody || forbidsStoring(r) {
		return false
	}
	if v.perUser {
		return v.userKey != ""
	}
	return v.credentials&cookie == 0
}

// ignores reports whether a response is of the commonest kind, which changes nothing.
func (v *visit) ignores(status int, h http.Header) bool {
	return status == http.StatusOK && !v.optedIn && isRead(v.request.Method) && (len(h) == 0 || h["Cache-Control"] == nil)
}

// answered acts on a response's status and headers, which were those in before when
// the handler began. It returns a copy for the body, if the response is to be kept.
func (v *visit) answered(status int, h http.Header, before []field) *copier {
	switch method := v.request.Method; {
	case isWrite(method):
		if status < http.StatusBadRequest {
			v.ladder.shelf.invalidate(v.address())
		}
	case !isRead(method), v.ignores(status, h):
	case status == http.StatusOK:
		return v.keep(h, before)
	case status == http.StatusNotFound, status == http.StatusGone:
		v.drop()
	case isWithdrawal(status):
		v.forget()
	}
	return nil
}

func (v *visit) keep(h http.Header, before []field) *copier {
	if _, reduced := h[markReduced]; reduced {
		return nil
	}
	if _, personal := h[markPersonal]; personal && !v.perUser {
		return nil
	}
	d := parseDirectives(h["Cache-Control"])
	who, kept := v.own()
	if d.public && !v.perUser {
		who, kept = audience{}, true
	}
	if d.forbid {
		v.forget()
	} else if !d.public && !v.perUser && v.credentials == 0 { // it is public no longer
		if key, ok := v.ladder.shelf.key(v.address(), v.request.Header); ok {
			v.ladder.shelf.entries.Invalidate(key)
		}
	}
	if d.forbid || !kept || !v.mayStore() {
		return nil
	}
	vary, knowable := varyNames(h)
	if !knowable || unfit(h) {
		v.forget()
		return nil
	}
	if len(vary) > 0 && (len(v.request.Header) != v.headers || credentialsOf(v.request) != v.credentials) {
		return nil // what selects it has been changed since it arrived
	}
	return newCopier(v, who, vary, d, h, before)
}
