package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/scupper-go/scupper/breaker"
	"github.com/scupper-go/scupper/degrade"
	"github.com/scupper-go/scupper/keyfunc"
	"github.com/scupper-go/scupper/queue"
	"github.com/scupper-go/scupper/ratelimit"
)

// The actions that are settings. Their names are stored.
const (
	actionShadow  = "shadow"
	actionBreaker = "breaker"
	actionLimit   = "limit"
	actionBlock   = "block"
	actionReset   = "reset"
)

// action is something that an operator can do to guards of one kind, or of any but queues.
type action struct {
	kind   string
	fields []string // besides guard
	do     func(*Console, context.Context, *order) error
}

var clientFields = []string{"key", "secret", "account", "hash"}

var actions = map[string]action{
	"level":       {"degrade", []string{"value", "for"}, (*Console).setLevel},
	actionShadow:  {"", []string{"value", "for"}, (*Console).setShadow},
	actionBreaker: {"breaker", []string{"value", "for", "key"}, (*Console).setBreaker},
	actionLimit:   {"ratelimit", []string{"value", "for", "rule"}, (*Console).setLimit},
	actionBlock:   {"ratelimit", append([]string{"for"}, clientFields...), (*Console).block},
	actionReset:   {"ratelimit", clientFields, (*Console).reset},
	"redrive":     {"queue", []string{"id"}, exhume((*queue.Queue).Redrive)},
	"purge":       {"queue", []string{"id"}, exhume((*queue.Queue).Purge)},
}

// setLevel goes through the ladder's own store.
func (*Console) setLevel(ctx context.Context, o *order) error {
	ladder := o.member.guard.(*degrade.Ladder)
	if o.undo || strings.EqualFold(o.fields["value"], "auto") {
		return ladder.ClearLevel(ctx)
	}
	var level degrade.Level
	if err := level.UnmarshalText([]byte(o.fields["value"])); err != nil || o.fields["value"] == "" {
		return invalid("value is %.80q, must be normal, stale, reduced, read-only or auto", o.fields["value"])
	}
	o.Value = level.String()
	return ladder.SetLevelFor(ctx, level, o.lasts)
}

func (c *Console) setShadow(ctx context.Context, o *order) error {
	return c.choose(ctx, o, "on or off", map[string]string{"on": "on", "true": "on", "yes": "on", "off": "off", "false": "off", "no": "off"})
}

func (c *Console) setBreaker(ctx context.Context, o *order) error {
	o.Subject = cmp.Or(o.fields["key"], breaker.All)
	err := c.choose(ctx, o, "open, closed or reset", map[string]string{"open": "open", "closed": "closed", "close": "closed", "reset": once})
	for _, s := range c.settings.inForce() {
		if o.Value == once && o.Subject == breaker.All && s.Action == actionBreaker && s.Guard == o.Guard {
			s.Value = ""
			err = cmp.Or(err, c.put(ctx, s, onceTime))
		}
	}
	return err
}

func (c *Console) choose(ctx context.Context, o *order, choices string, spellings map[string]string) error {
	if !o.undo {
		if o.Value = spellings[strings.ToLower(o.fields["value"])]; o.Value == "" {
			return invalid("value is %.80q, must be %s", o.fields["value"], choices)
		}
	}
	return c.put(ctx, o.setting, o.lasts)
}

func (c *Console) setLimit(ctx context.Context, o *order) (err error) {
	if o.Subject, err = pick("rule", o.fields["rule"], slices.Sorted(maps.Keys(o.member.read().Limits))); err != nil {
		return err
	}
	if !o.undo {
		limit, err := ratelimit.ParseLimit(o.fields["value"])
		if err != nil {
			return invalid("value: %v", err)
		}
		o.Value = limit.String()
	}
	return c.put(ctx, o.setting, o.lasts)
}

func (c *Console) block(ctx context.Context, o *order) (err error) {
	if _, o.Subject, err = o.client(); err != nil {
		return err
	}
	if !o.undo {
		o.Value = blocked
	}
	return c.putBlock(ctx, o.setting, o.lasts)
}

// reset refills a client's buckets. Other replicas are told only its hash, and refill any
// private buckets of theirs if they have refused it.
func (c *Console) reset(ctx context.Context, o *order) error {
	key, hash, err := o.client()
	if err != nil {
		return err
	}
	if key = cmp.Or(key, c.refused.keyOf(hash)); key == "" {
		return invalid("this replica does not know the key with that hash; give key, secret or account")
	}
	o.Subject, o.Value = keyfunc.Hash(key), once
	return cmp.Or(o.member.guard.(*ratelimit.Limiter).Reset(ctx, ratelimit.Claim{Key: key}), c.put(ctx, o.setting, onceTime))
}

// exhume makes an action of Redrive or Purge, on some dead letters or on all.
func exhume(do func(*queue.Queue, context.Context, ...string) (int, error)) func(*Console, context.Context, *order) error {
	return func(_ *Console, ctx context.Context, o *order) (err error) {
		q, ids := o.member.queue, strings.Fields(strings.ToUpper(strings.ReplaceAll(o.fields["id"], ",", " ")))
		if len(ids) == 0 {
			return invalid("id is required: the IDs of dead letters, or all")
		}
		if o.Subject = strings.Join(ids, " "); o.Subject != "ALL" {
			o.jobs, err = do(q, ctx, ids...)
			return err
		}
		counts, err := q.Stats(ctx) // those that die again meanwhile are not taken twice
		for n := 1; err == nil && n > 0 && o.jobs < counts.Dead; o.jobs += n {
			var page []queue.Job
			if page, err = q.DeadLetters(ctx, 0, counts.Dead-o.jobs); err != nil {
				break
			}
			ids = ids[:0]
			for _, job := range page {
				ids = append(ids, job.ID)
			}
			n, err = do(q, ctx, ids...)
		}
		return err
	}
}
