package listener

import (
	"math"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/clock"
	"github.com/scupper-go/scupper/internal/guard"
)

// ipv6Bits is the size of the network that one subscriber is given.
const ipv6Bits = 64

// unusedAfter is how long a new connection has to send a request before it counts as idle.
// Browsers open connections that they never use.
const unusedAfter = 2 * time.Second

// addressOf returns a peer's IPv4 address or the start of its IPv6 network, or zero if it has neither.
func addressOf(peer net.Addr) netip.Addr {
	var address netip.Addr
	if tcp, ok := peer.(*net.TCPAddr); ok {
		address = tcp.AddrPort().Addr()
	} else if peer != nil {
		parsed, _ := netip.ParseAddrPort(peer.String())
		address = parsed.Addr()
	}
	address = address.Unmap()
	if address.Is6() {
		return netip.PrefixFrom(address, ipv6Bits).Masked().Addr()
	}
	return address
}

// admit counts c against its address. Over the cap it closes an idle connection of that address
// or, failing that, c.
func (g *Guard) admit(c *conn) bool {
	limit, shadow := g.config.Cap()
	closing := g.addresses.add(c, addressOf(c.RemoteAddr()), limit, shadow)
	if closing == c && g.events.Observed() {
		g.report(c, scupper.Event{Kind: guard.Outcome(true, shadow), Reason: scupper.ReasonBulkheadFull, Rule: "address", Threshold: strconv.Itoa(limit)})
	}
	if closing == nil || shadow {
		return true
	}
	_ = closing.Conn.Close()
	return closing != c
}

func (g *Guard) report(c *conn, e scupper.Event) {
	if c.address.Is6() {
		e.Key = netip.PrefixFrom(c.address, ipv6Bits).String()
	} else if c.address.Is4() {
		e.Key = c.address.String()
	}
	g.events.Emit(e)
}

// addresses holds the open connections of each address. They are counted even with no cap, so that
// one can begin at any time.
type addresses struct {
	mu   sync.Mutex
	open map[netip.Addr]map[*conn]struct{}
}

// add counts c, and returns the connection that must close for the limit to hold, if any. That one
// is no longer counted, except in shadow mode.
func (a *addresses) add(c *conn, address netip.Addr, limit int, shadow bool) (closing *conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c.address = address
	if c.removed || !address.IsValid() {
		return nil
	}
	if a.open == nil {
		a.open = map[netip.Addr]map[*conn]struct{}{}
	}
	held := a.open[address]
	if held == nil {
		held = map[*conn]struct{}{}
		a.open[address] = held
	}
	if limit > 0 && len(held) >= limit {
		closing = longestIdle(held, clock.Now())
		if closing == nil {
			closing = c
		}
	}
	held[c] = struct{}{}
	if !shadow {
		delete(held, closing)
	}
	return closing
}

func (a *addresses) remove(c *conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c.removed = true
	held := a.open[c.address]
	delete(held, c)
	if len(held) == 0 {
		delete(a.open, c.address)
	}
}

// longestIdle returns the connection that is least likely to have a request on its way, or nil if all are in use.
func longestIdle(held map[*conn]struct{}, now time.Duration) (longest *conn) {
	earliest := time.Duration(math.MaxInt64)
	for c := range held {
		since := time.Duration(c.since.Load())
		idle := c.is(http.StateIdle) || c.is(http.StateNew) && now-since >= unusedAfter
		if idle && since < earliest {
			longest, earliest = c, since
		}
	}
	return longest
}
