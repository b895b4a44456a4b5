package admin_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/degrade"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/store"
)

// failing is a store that takes no changes.
type failing struct{}

func (failing) Snapshot() store.Snapshot { return nil }

func (failing) Put(context.Context, string, string, time.Duration) (store.Switch, error) {
	return store.Switch{}, errors.New("down")
}

func TestABlockIsExtendedWhileTheStoreFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReplica(t, failing{})
		r.send("POST block?key=a&for=1m", "")
		r.send("POST block?key=a&for=1h", "")
		time.Sleep(30 * time.Minute)
		Equal(t, "reason", r.allow("a"), scupper.ReasonDenied)
	})
}

func TestAnObserverMayCallTheConsole(t *testing.T) {
	r := newReplica(t, nil)
	observer := scupper.ObserverFunc(func(scupper.Event) {
		r.do("GET state", "")
		r.do("POST limit?value=5/s", "")
	})
	watched := Must(breaker.New(breaker.Config{Name: "watched", Options: scupper.Options{Observer: observer}}))
	Equal(t, "error", r.console.Add(watched), nil)
	r.do("POST breaker?guard=watched&key=db&value=open", "")
	Eventually(t, "the observer's change is in force", func() bool { return r.summary() == "normal closed false 5" })
	Equal(t, "state", watched.State("db"), breaker.StateForcedOpen)
}

func TestALadderThatWouldMissTheFleetIsRefused(t *testing.T) {
	r := newReplica(t, Must(store.NewMemory(store.MemoryConfig{})))
	err := r.console.Add(Must(degrade.New(degrade.Config{Name: "alone"})))
	Equal(t, "names the field", err != nil && strings.Contains(err.Error(), "degrade.Config.Store"), true)
}
