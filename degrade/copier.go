package degrade

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/scupper-go/scupper/internal/header"
)

// maxKeyBytes bounds the part of an entry that a client chooses.
const maxKeyBytes = 8 << 10

// placement is where a response is to be stored.
type placement struct {
	address  address
	audience audience
	vary     []string
	variant  string
	fenced   [3]tag // it is not stored if one of these has been raised since its request began
	provenance
}

func (v *visit) place(who audience, vary []string) *placement {
	at, client := v.address(), v.client()
	p := &placement{address: at, audience: who, vary: vary, variant: v.variant(vary)}
	p.resource, p.page, p.client = tagOf(tagResource, at.resource(), who.user), v.page(who, vary), client
	p.fenced[0], p.fenced[1] = p.resource, tagOf(tagReduced, at, "")
	if v.perUser {
		p.user, p.badge = tagOf(tagUser, address{}, who.user), tagOf(tagBadge, at.resource(), badgeOf(v.outermostRequest(), who.user))
		p.fenced[2] = p.badge
	} else {
		p.asker, p.anonymous = v.asker(client), v.anonymous()
		p.fenced[2] = tagOf(tagPersonal, at, "")
	}
	return p
}

// keySize returns the bytes of the URL and the headers that select the response.
func (p *placement) keySize() int {
	return len(p.address.host) + len(p.address.path) + len(p.address.query) + len(p.variant)
}

// size returns the bytes that the placement takes once stored, when the names in the variant are held twice.
func (p *placement) size() int {
	const nameOverhead = 32
	return p.keySize() + len(p.variant) + nameOverhead*cap(p.vary) + len(p.audience.user) + len(p.audience.path) + len(p.audience.query)
}

// copier collects a response as it streams by.
type copier struct {
	visit  *visit
	place  *placement
	entry  *entry // nil once it has been kept or dropped
	length int    // as declared, or -1
	held   int64  // of the allowance
}

// newCopier returns a copier for a response, or nil if it is too large to keep.
func (v *visit) newCopier(place *placement, d directives, h http.Header, before []field) *copier {
	length, err := strconv.Atoi(h.Get("Content-Length"))
	if err != nil {
		length = -1
	}
	if length > v.ladder.config.MaxEntryBytes || place.keySize() > maxKeyBytes {
		return nil
	}
	fields := slices.DeleteFunc(setSince(before, h), func(f field) bool { return !v.replays(f.name) })
	if v.flight != nil {
		close(v.flight.answered)
	}
	return &copier{visit: v, place: place, entry: v.ladder.newEntry(fields, d, ageOf(h)), length: length}
}

// replays reports whether a header of the response may be given to all who get the entry.
func (v *visit) replays(name string) bool {
	return v.perUser || describesContent(name) || (v.optedIn || v.outgoing()) && !header.IsCredential(name)
}

// write adds to the body, and reports whether the response is still to be kept.
func (c *copier) write(p []byte) bool {
	e, l := c.entry, c.visit.ladder
	if e == nil {
		return false
	}
	if size, most := len(e.body)+len(p), l.config.MaxEntryBytes; size > cap(e.body) {
		room := int64(min(max(size, c.length, 2*cap(e.body)), most))
		allowed := l.storage.allowance.grow(c.place.client, room-c.held, room)
		c.held = room
		if size > most || !allowed {
			c.drop()
			return false
		}
		e.body = append(make([]byte, 0, room), e.body...)
	}
	e.body = append(e.body, p...)
	return true
}

// keep stores the response, if it is whole.
func (c *copier) keep() {
	e := c.entry
	c.drop()
	if e != nil && (c.length < 0 || c.length == len(e.body)) {
		e.header = append(e.header, field{name: "Content-Length", values: []string{strconv.Itoa(len(e.body))}})
		c.visit.ladder.storage.put(c.visit, c.place, e)
	}
}

func (c *copier) drop() {
	c.visit.ladder.storage.allowance.release(c.place.client, c.held)
	c.entry, c.held = nil, 0
}
