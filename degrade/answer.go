package degrade

import (
	"net/http"
	"slices"

	"github.com/scupper-go/scupper/internal/header"
)

// ignores reports whether a response is of the commonest kind, which changes nothing.
func (v *visit) ignores(status int, h http.Header) bool {
	return status == http.StatusOK && !v.optedIn && isRead(v.request.Method) && (len(h) == 0 || h["Cache-Control"] == nil)
}

// answered acts on a response's status and headers, which were those in before when
// the handler began. It returns a copier for the body, if the response is to be kept.
func (v *visit) answered(status int, h http.Header, before []field) *copier {
	if isWrite(v.request.Method) {
		v.wrote(status, h)
	}
	if !v.isPlainGet() {
		return nil
	}
	switch status {
	case http.StatusOK:
		return v.keep(h, before)
	case http.StatusNotModified:
		v.renew(h)
	case http.StatusGone:
		v.withdraw(forEveryone, v.audiences)
	case http.StatusMovedPermanently, http.StatusPermanentRedirect, http.StatusUnauthorized, http.StatusNotFound:
		v.withdraw(forItsKind, v.audiences)
	case http.StatusForbidden, http.StatusUnavailableForLegalReasons:
		v.withdraw(forTheAsker, v.audiences)
	}
	return nil
}

// permits withdraws the entries that a response's Cache-Control no longer allows, and reports whether
// it allows any.
func (v *visit) permits(d directives) bool {
	switch {
	case d.forbid:
		v.withdraw(forItsKind, v.audiences)
	case !d.public && !v.perUser:
		v.withdraw(forItsKind, slices.Values([]audience{{}}))
	}
	return !d.forbid
}

func (v *visit) keep(h http.Header, before []field) *copier {
	d := parseDirectives(h["Cache-Control"])
	who, kept := v.own()
	if d.public && !v.perUser {
		who, kept = audience{}, true
	}
	if !v.permits(d) || !kept || !v.mayStore() || h["Set-Cookie"] != nil { // a newcomer's cookie says nothing against the copy
		return nil
	}
	vary, knowable := varyNames(h)
	if !knowable || unfit(h) {
		v.withdraw(forItsKind, v.audiences)
		return nil
	}
	if !v.selectsAsOnArrival(vary) {
		return nil
	}
	return v.newCopier(v.place(who, vary), d, h, before)
}

// selectsAsOnArrival reports whether the request seems still to have the headers that select its response.
func (v *visit) selectsAsOnArrival(vary []string) bool {
	r, names := v.request, besidesEncoding(vary)
	if len(names) == 0 {
		return true
	}
	unsearched := func(name string) bool {
		return name != "Cookie" && name != "Authorization" && r.Header[name] == nil && header.IsCredential(name)
	}
	if !v.searched && v.headers > 0 && slices.ContainsFunc(names, unsearched) {
		v.ladder.variesByCredential.Store(true)
		return false
	}
	headers := len(r.Header)
	if v.encodings != nil && r.Header[acceptEncoding] == nil {
		headers++
	}
	return headers == v.headers && (!v.credentials || hasCredentials(r))
}
