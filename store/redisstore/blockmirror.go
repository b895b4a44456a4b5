package redisstore

import (
	"strings"
	"sync"
	"time"

	"github.com/scupper-go/scupper/internal/blocklist"
)

// blockMirror is this process's copy of the blocks.
type blockMirror struct {
	mu          sync.Mutex
	list        blocklist.List
	unconfirmed map[blocklist.ID]time.Time // since when Redis may have lacked each

	epoch, cursor int64 // these belong to the background goroutine
}

// confirm takes entries that Redis has.
func (m *blockMirror) confirm(entries []blocklist.Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.list.Prune(time.Now(), time.Minute)
	for _, e := range entries {
		m.list.Merge(e)
		if mine, _ := m.list.Get(e.ID); mine.Version == e.Version {
			delete(m.unconfirmed, e.ID)
		}
	}
}

// propose takes an entry if it is the newer. It stays unconfirmed until a poll finds it in Redis.
func (m *blockMirror) propose(e blocklist.Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.list.Merge(e) {
		m.doubt(e.ID)
	}
}

// adopt proposes the blocks among the switches.
func (m *blockMirror) adopt(switches map[string]keptSwitch) {
	for name, found := range switches {
		name, isBlock := strings.CutPrefix(name, blockSwitchPrefix)
		id, ok := parseBlockName(name)
		if !isBlock || !ok {
			continue
		}
		if found.Value == "" {
			found.Expires = time.Now()
		}
		m.propose(blocklist.Entry{ID: id, Version: found.Version, Expires: found.Expires, Kept: found.kept})
	}
}

func (m *blockMirror) doubtAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for e := range m.list.Since(0) {
		m.doubt(e.ID)
	}
}

func (m *blockMirror) doubt(id blocklist.ID) {
	if m.unconfirmed == nil {
		m.unconfirmed = map[blocklist.ID]time.Time{}
	}
	m.unconfirmed[id] = time.Now()
}

// someUnconfirmed picks at random, so that replicas share the work of restoring.
func (m *blockMirror) someUnconfirmed(before time.Time) (entries []blocklist.Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, since := range m.unconfirmed {
		if e, _ := m.list.Get(id); time.Until(e.Kept) <= 0 {
			delete(m.unconfirmed, id)
		} else if since.Before(before) {
			entries = append(entries, e)
		}
		if len(entries) == blocksPerWrite {
			break
		}
	}
	return entries
}
