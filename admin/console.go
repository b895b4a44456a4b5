package admin

import (
	"cmp"
	"container/list"
	"context"
	"hash/maphash"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/scupper-go/scupper"
	"github.com/scupper-go/scupper/internal/admissions"
	"github.com/scupper-go/scupper/internal/blocklist"
	"github.com/scupper-go/scupper/store"
)

// Config configures a [Console]. The zero value is a read-only console of one process.
type Config struct {
	// Authorize is asked about every request, and names the operator for the log. A
	// refused one gets 401, which asks a browser for a password. Nil lets everyone look
	// and nobody change anything.
	Authorize func(*http.Request) (operator string, ok bool)

	// Store carries changes to every replica. Nil keeps them in this process. A
	// ladder carries its own level, so give it the same Store.
	Store store.Switches

	// Logger records each change. Nil means [slog.Default].
	Logger *slog.Logger
}

// Console is an [http.Handler], and a [scupper.Observer] that the guards need if it is to
// list the clients refused most and chart queues. It is safe for concurrent use.
type Console struct {
	shortcut
	authorize func(*http.Request) (string, bool)
	logger    *slog.Logger
	origins   http.CrossOriginProtection
	members   sync.Map // name to *member
	problems  sync.Map // name to text
	refused   refusals
	settings  settings
	blocks    blocks

	stop    context.CancelFunc
	running sync.WaitGroup
}

type shortcut = admissions.Shortcut

// New returns a console. It follows the Store and records history until Close.
func New(config Config) (*Console, error) {
	c := &Console{authorize: config.Authorize, logger: cmp.Or(config.Logger, slog.Default())}
	c.shortcut = admissions.Ignored(c)
	c.refused.seed = maphash.MakeSeed()
	c.settings = settings{store: config.Store, shared: config.Store != nil, local: map[string]store.Switch{}, applied: map[string]*applied{}}
	if config.Store == nil {
		var err error
		if c.settings.store, err = store.NewMemory(store.MemoryConfig{MaxKeys: store.MaxSwitches}); err != nil {
			return nil, err
		}
	}
	c.blocks.store, _ = c.settings.store.(store.Blocks)
	c.blocks.byID = map[blocklist.ID]*list.Element{}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	c.every(ctx, 250*time.Millisecond, c.reconcile)
	c.every(ctx, 250*time.Millisecond, c.followBlocks)
	c.every(ctx, time.Minute, c.refused.fade)
	c.every(ctx, time.Second, func() {
		for _, m := range c.all() {
			m.sample()
		}
	})
	return c, nil
}

func (c *Console) every(ctx context.Context, interval time.Duration, do func()) {
	c.running.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				do()
			case <-ctx.Done():
				return
			}
		}
	})
}

// Close stops the console's goroutines. The guards stay as they are. It waits for
// observers that those goroutines are calling, so an observer must not call it.
func (c *Console) Close() error {
	c.stop()
	c.running.Wait()
	return nil
}

// Observe implements [scupper.Observer].
func (c *Console) Observe(e scupper.Event) {
	refused := e.Kind == scupper.EventRefused || e.Kind == scupper.EventShadowRefused
	if refused {
		c.refused.add(e.Guard, e.Key)
	}
	ofQueue := e.Kind == scupper.EventJobEnded && e.Err == nil || e.Reason == scupper.ReasonQueueFull || e.Reason == scupper.ReasonTooManyJobs
	if !ofQueue {
		return
	}
	if m := c.member(e.Guard); m != nil && refused {
		m.jobsRefused.Add(1)
	} else if m != nil {
		m.jobsDone.Add(1)
	}
}
