package listener

import (
	"crypto/tls"
	"errors"
	"net/http"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/clock"
)

const (
	// maxWork is more than any step of a handshake computes for. A longer one was waiting.
	maxWork = 20 * time.Millisecond

	// backlogPerCore is how many runnable goroutines show that a core is not keeping up.
	backlogPerCore = 16
)

// pacing returns a copy of config whose handshakes pass the gate. They do so once the ClientHello
// is in and before any key is used, so a client that stalls has cost nothing and holds nothing.
func (g *Guard) pacing(config *tls.Config) *tls.Config {
	paced := config.Clone()
	paced.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if c, ok := hello.Conn.(*conn); ok {
			if err := g.awaitTurn(c); err != nil {
				return nil, err
			}
			defer c.startWork()
		}
		if config.GetConfigForClient == nil {
			return nil, nil //nolint:nilnil // crypto/tls then uses the listener's configuration
		}
		return config.GetConfigForClient(hello)
	}
	if config.GetCertificate != nil {
		paced.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if c, ok := hello.Conn.(*conn); ok { // fetching a certificate may wait for the network
				c.stopWork()
				defer c.startWork()
			}
			return config.GetCertificate(hello)
		}
	}
	return paced
}

func (g *Guard) awaitTurn(c *conn) error {
	err := g.handshakes.enter(c)
	if errors.Is(err, errNoRoom) {
		g.report(c, scupper.Event{Kind: scupper.EventRefused, Reason: scupper.ReasonOverloaded, Rule: "handshakes"})
	}
	c.handshaking.Store(err == nil)
	return err
}

// startWork begins to time the handshake. What it does between reading and its next use of the
// connection is all computing.
func (c *conn) startWork() {
	if !c.is(http.StateNew) {
		c.handshaking.Store(false)
		return
	}
	c.workingSince.Store(int64(clock.Now()))
}

func (c *conn) stopWork() {
	if c.workingSince.Load() == 0 {
		return
	}
	if since := c.workingSince.Swap(0); since != 0 && c.is(http.StateNew) {
		c.guard.handshakes.charge(min(clock.Now()-time.Duration(since), maxWork))
	}
}

func measureCPU() cpuUse {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	cores := min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	return cpuUse{used: processCPU(), cores: cores, backlog: runnable[0].Value.Uint64() > uint64(backlogPerCore*cores)}
}
