package admin_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/scupper-go/scupper"
	. "github.com/scupper-go/scupper/internal/testkit"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/store"
)

func TestAHundredThousandBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := Must(store.NewMemory(store.MemoryConfig{}))
		for i := range 99_999 {
			Equal(t, "error", shared.PutBlock(context.Background(), "api", keyfunc.Hash(strconv.Itoa(i)), time.Minute), nil)
		}
		r := newReplica(t, shared)
		r.do("POST block?key=last", "")
		r.do("POST level?value=stale", "")
		state := r.do("GET state", "")
		if len(state) > 20<<10 || !strings.Contains(state, `"blocks":100000`) || !strings.Contains(state, keyfunc.Hash("last")) {
			t.Errorf("the state has %d bytes: %.2000s", len(state), state)
		}
		r.do("DELETE block?key=7", "")
		Equal(t, "a blocked client", r.allow("6"), scupper.ReasonDenied)
		Equal(t, "a freed client", r.allow("7") == scupper.ReasonDenied, false)

		r.console.Remove(r.limiter)
		Equal(t, "blocked once the limiter is removed", r.allow("8") == scupper.ReasonDenied, false)
		Equal(t, "error", r.console.Add(r.limiter), nil)
		Equal(t, "once it is back", r.allow("9"), scupper.ReasonDenied)

		time.Sleep(62 * time.Second)
		Equal(t, "one is left", strings.Contains(r.do("GET state", ""), `"blocks":1,`), true)
	})
}

func TestBlocksLeaveRoomInAStoreWithOnlySwitches(t *testing.T) {
	shared := struct{ store.Switches }{Must(store.NewMemory(store.MemoryConfig{}))}
	for i := range 895 {
		Must(shared.Put(t.Context(), "admin:block:api:"+keyfunc.Hash(strconv.Itoa(i)), "blocked", time.Hour))
	}
	r := newReplica(t, shared)
	r.do("POST block?key=last", "")
	Equal(t, "reason", r.allow("last"), scupper.ReasonDenied)
	Equal(t, "names the cause", strings.Contains(r.send("POST block?key=extra", "").Body.String(), "store.Blocks"), true)
	r.do("POST level?value=stale", "")
}
