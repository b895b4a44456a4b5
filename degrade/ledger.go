package degrade

// account is what one client or user has stored.
type account struct {
	owner tag
	bytes int
	slots slotSet
}

// ledger is who has stored how much.
type ledger struct {
	accounts map[tag]*account
	heaviest [2]*account // the client and the user with the most, of those lately charged or compared

	// evicted remembers the uses of some entries that have gone, so that a page can earn a place in a full cache.
	evicted [1024]struct {
		page tag
		uses int32
	}
}

// held returns the bytes in an account, which may be nil.
func (a *account) held() int {
	if a == nil {
		return 0
	}
	return a.bytes
}

func (l *ledger) charge(sl *slot) {
	for i, owner := range [...]tag{sl.client, sl.user} {
		if owner == 0 {
			continue
		}
		if l.accounts[owner] == nil {
			l.accounts[owner] = &account{owner: owner, slots: slotSet{}}
		}
		a := l.accounts[owner]
		a.bytes += sl.weight
		a.slots[sl] = struct{}{}
		sl.accounts[i] = a
	}
	l.weigh(sl)
}

func (l *ledger) refund(sl *slot) {
	for _, a := range sl.accounts {
		if a == nil {
			continue
		}
		a.bytes -= sl.weight
		delete(a.slots, sl)
		if len(a.slots) == 0 {
			delete(l.accounts, a.owner)
		}
	}
}

// weigh notes whether a slot's accounts are now the heaviest.
func (l *ledger) weigh(sl *slot) {
	for i, a := range sl.accounts {
		if a.held() > l.heaviest[i].held() {
			l.heaviest[i] = a
		}
	}
}

// inherit gives a slot the history of the one that it renews. Of two clients the lighter is charged, so
// that a greedy one cannot take a page down with its own.
func (l *ledger) inherit(fresh, old *slot) {
	fresh.uses.Store(old.uses.Load())
	fresh.common = old.common || fresh.client != old.client
	if fresh.asker != old.asker {
		fresh.asker = 0
	}
	if l.accounts[old.client].held()-old.weight <= l.accounts[fresh.client].held() {
		fresh.client = old.client
	}
}

// recall returns the uses that a page had when it was evicted, or zero.
func (l *ledger) recall(page tag) int32 {
	if memory := l.evicted[page%tag(len(l.evicted))]; memory.page == page {
		return memory.uses
	}
	return 0
}
