package degrade

import (
	"iter"
	"math"
	"net/http"
	"net/url"
	"path"
	"slices"
)

// maxExamined bounds the entries that one request can have examined and yet leave in place.
const maxExamined = 256

// wrote drops what the outcome of a write shows to be out of date: the writer's own entries for the
// path, and the shared ones unless the writer was only sent elsewhere, as to a login page.
func (v *visit) wrote(status int, h http.Header) {
	if status < http.StatusOK || status >= http.StatusBadRequest {
		return
	}
	at := v.address()
	resource := at.resource()
	done := status < http.StatusMultipleChoices || v.sendsBack(at, status, h)
	if done {
		v.invalidate(tagOf(tagResource, resource, ""), at.query)
	}
	switch {
	case v.perUser:
		if v.userKey != "" {
			v.invalidate(tagOf(tagResource, resource, v.userKey), at.query)
		}
	case v.ladder.hasUsers.Load():
		r := v.outermostRequest()
		if done || !v.anonymous() { // behind a proxy, a stranger has every user's peer
			v.invalidate(tagOf(tagBadge, resource, peer(r)), at.query)
		}
		for t := range traitsOf(r) {
			v.invalidate(tagOf(tagBadge, resource, t.String()), at.query)
		}
	}
}

// sendsBack reports whether a redirect leads to the page that was written, as after a form is
// saved, or to the list that a deleted page was in. The home page is no such list, since it may be the login.
func (v *visit) sendsBack(at address, status int, h http.Header) bool {
	if status != http.StatusFound && status != http.StatusSeeOther || h.Get("Location") == "" {
		return false
	}
	from, err := url.ParseRequestURI(at.path)
	if err != nil {
		return false
	}
	to, err := from.Parse(h.Get("Location"))
	if err != nil || to.Host != "" && to.Host != at.host {
		return false
	}
	list := path.Dir(path.Clean(from.Path))
	return to.Path == from.Path || v.request.Method == http.MethodDelete && list != "/" && path.Clean(to.Path) == list
}

// invalidate drops a group of entries for one path, less those whose query names something else than
// the write's did.
func (v *visit) invalidate(group tag, query string) {
	s := v.ladder.storage
	s.fence.raise(group)
	slots := s.group(group, math.MaxInt)
	if query != "" && len(slots) > 0 {
		written, _ := url.ParseQuery(query) // what cannot be read tells nothing apart
		spared := 0
		slots = slices.DeleteFunc(slots, func(sl *slot) bool {
			if spared == maxExamined || !differs(written, sl.key.selector.address.query) {
				return false
			}
			spared++
			return true
		})
	}
	s.discard(slots, func(*slot) bool { return true })
}

// differs reports whether a query gives one of the written parameters none of the written values.
func differs(written url.Values, query string) bool {
	read, _ := url.ParseQuery(query)
	for name, values := range read {
		if others := written[name]; others != nil && !slices.ContainsFunc(values, func(value string) bool { return slices.Contains(others, value) }) {
			return true
		}
	}
	return false
}

// reach is for whom an answer shows that a page is no longer to be had.
type reach uint8

const (
	forTheAsker reach = iota // it may be about the client, as a ban is
	forItsKind               // it holds for all with no credentials, if the asker has none
	forEveryone
)

// withdraw drops the request's entries for some audiences, in every encoding. One that others share goes
// only if the answer reaches them, or if another client like them has had such an answer too.
func (v *visit) withdraw(reach reach, audiences iter.Seq[audience]) {
	s := v.ladder.storage
	if !s.stocked.Load() {
		return
	}
	var slots []*slot
	for _, sel := range s.selectorsOf(v.address()) {
		for who := range audiences {
			slots = append(slots, s.group(v.page(who, sel.names), maxExamined)...)
		}
	}
	if len(slots) == 0 {
		return
	}
	client, anonymous := v.client(), v.anonymous()
	asker := v.asker(client)
	s.discard(slots, func(sl *slot) bool {
		if v.perUser || reach == forEveryone || sl.asker == asker {
			return true
		}
		if anonymous != sl.anonymous {
			return false
		}
		seconded := sl.doubter != 0 && sl.doubter != client
		sl.doubter = client
		return seconded || anonymous && reach == forItsKind
	})
}
