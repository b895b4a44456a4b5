package ratelimit

import (
	"container/list"
	"sync"
	"time"
)

// lines are the outgoing calls in this process that wait for tokens, by bucket.
//
// A token that a call has reserved in the store is a turn, and it does not matter to the store
// who uses it. So a call takes over the turn of one that gave up, or the first turn of a client
// that has more calls waiting than its own. No client can then keep the others waiting.
type lines struct {
	mu       sync.Mutex
	byBucket map[uint64]*line // only those in which a call waits
}

type line struct {
	byClient map[string]*list.List // of *place, soonest first
	waiting  int
	vacant   list.List // of *place
}

// turn is tokens that will exist at a time.
type turn struct {
	due  time.Time
	cost int
}

// serves reports whether a call that needs the given turn or a better one can use t.
func (t turn) serves(need turn) bool { return t.cost >= need.cost && !t.due.After(need.due) }

// place is one call in a line.
type place struct {
	turn
	bucket  uint64
	client  string
	element *list.Element // nil once it has left the line
	ousted  chan struct{} // closed if another call takes its turn
}

// join adds a call that has reserved a turn.
func (ls *lines) join(bucket uint64, client string, t turn) *place {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byBucket == nil {
		ls.byBucket = map[uint64]*line{}
	}
	if ls.byBucket[bucket] == nil {
		ls.byBucket[bucket] = &line{byClient: map[string]*list.List{}}
	}
	return ls.byBucket[bucket].add(bucket, client, t)
}

// takeOver adds a call with a turn that is reserved already. It returns nil if it may have none.
func (ls *lines) takeOver(bucket uint64, client string, need turn) *place {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byBucket[bucket]
	if l == nil {
		return nil
	}
	vacancy, rival := l.firstVacancy(need), l.rival(client, need)
	switch {
	case vacancy != nil && (rival == nil || !rival.due.Before(vacancy.due)):
		l.vacant.Remove(vacancy.element)
		return l.add(bucket, client, vacancy.turn)
	case rival != nil:
		l.remove(rival)
		close(rival.ousted)
		return l.add(bucket, client, rival.turn)
	}
	return nil
}

// leave removes a call, which will use its turn or else leaves it vacant. It reports whether the turn
// was still the call's. The last call to leave learns how many tokens are reserved for nobody.
func (ls *lines) leave(p *place, use bool) (held bool, unused int) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if p.element == nil {
		return false, 0
	}
	l := ls.byBucket[p.bucket]
	l.remove(p)
	if !use {
		insert(&l.vacant, &place{turn: p.turn})
	}
	l.dropPastVacancies()
	if l.waiting == 0 {
		delete(ls.byBucket, p.bucket)
		for e := l.vacant.Front(); e != nil; e = e.Next() {
			unused += placeAt(e).cost
		}
	}
	return true, unused
}

func (l *line) add(bucket uint64, client string, t turn) *place {
	if l.byClient[client] == nil {
		l.byClient[client] = list.New()
	}
	p := &place{turn: t, bucket: bucket, client: client, ousted: make(chan struct{})}
	insert(l.byClient[client], p)
	l.waiting++
	return p
}

func (l *line) remove(p *place) {
	places := l.byClient[p.client]
	places.Remove(p.element)
	p.element = nil
	l.waiting--
	if places.Len() == 0 {
		delete(l.byClient, p.client)
	}
}

func (l *line) firstVacancy(need turn) *place {
	l.dropPastVacancies()
	if first := l.vacant.Front(); first != nil && placeAt(first).serves(need) {
		return placeAt(first)
	}
	return nil
}

// dropPastVacancies forgets the turns that are over, since using them late would make a burst.
func (l *line) dropPastVacancies() {
	for first := l.vacant.Front(); first != nil && time.Since(placeAt(first).due) > 0; first = l.vacant.Front() {
		l.vacant.Remove(first)
	}
}

// rival returns the first place of the client that has the most, if it would still have as many
// as this client after giving that up.
func (l *line) rival(client string, need turn) (rival *place) {
	if l.waiting == len(l.byClient) {
		return nil
	}
	most := 1
	if own := l.byClient[client]; own != nil {
		most += own.Len()
	}
	for _, places := range l.byClient {
		if first := placeAt(places.Front()); places.Len() > most && first.serves(need) {
			rival, most = first, places.Len()
		}
	}
	return rival
}

// insert keeps places in order of time. A new one nearly always belongs at one end.
func insert(places *list.List, p *place) {
	if first := places.Front(); first == nil || p.due.Before(placeAt(first).due) {
		p.element = places.PushFront(p)
		return
	}
	before := places.Back()
	for p.due.Before(placeAt(before).due) {
		before = before.Prev()
	}
	p.element = places.InsertAfter(p, before)
}

func placeAt(e *list.Element) *place { return e.Value.(*place) }
