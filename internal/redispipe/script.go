package redispipe

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Script is a Lua script.
type Script struct{ source, hash any } // boxed once, for every command

// NewScript returns a script with the given source.
func NewScript(source string) *Script {
	return &Script{source: source, hash: redis.NewScript(source).Hash()}
}

// call is one run of a script.
type call struct {
	script *Script
	keys   []string
	args   []any

	input   []byte // of a joint call, after args
	repeats bool   // a joint call has some key twice
	size    int    // of a joint call's reply

	reply *redis.Cmd
}

// once is a command that go-redis will not send again when its reply is lost.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }

// command prepares c to be sent, by hash or else with its source.
func (c *call) command(ctx context.Context, withSource bool) redis.Cmder {
	args := make([]any, 0, 5+len(c.keys)+len(c.args))
	if withSource {
		args = append(args, "eval", c.script.source, len(c.keys))
	} else {
		args = append(args, "evalsha", c.script.hash, len(c.keys))
	}
	for i := range c.keys {
		args = append(args, c.keys[i])
	}
	if args = append(args, c.args...); c.input != nil {
		args = append(args, c.input)
	}
	if c.repeats {
		args = append(args, "repeats")
	}
	c.reply = redis.NewCmd(ctx, args...)
	c.reply.SetFirstKeyPos(3)
	return once{c.reply}
}

// err is the reason that c failed, once it has been sent.
func (c *call) err() error {
	if err := c.reply.Err(); err != nil {
		return err
	}
	if output, _ := c.reply.Val().(string); c.input != nil && len(output) != c.size {
		return fmt.Errorf("a script returned %d bytes in place of %d", len(output), c.size)
	}
	return nil
}

// send makes the calls in one round trip. Any whose script the server lacks has
// not run, and is sent again with the source.
func send(ctx context.Context, client redis.UniversalClient, calls []*call) {
	exchange(ctx, client, calls, false)
	var unknown []*call
	for _, c := range calls {
		if redis.HasErrorPrefix(c.reply.Err(), "NOSCRIPT") {
			unknown = append(unknown, c)
		}
	}
	if unknown != nil {
		exchange(ctx, client, unknown, true)
	}
}

// exchange leaves each call's outcome, error or not, in its reply.
func exchange(ctx context.Context, client redis.UniversalClient, calls []*call, withSource bool) {
	var err error
	if len(calls) == 1 {
		err = client.Process(ctx, calls[0].command(ctx, withSource))
	} else {
		pipeline := client.Pipeline()
		for _, c := range calls {
			_ = pipeline.Process(ctx, c.command(ctx, withSource)) // only queues
		}
		_, err = pipeline.Exec(ctx)
	}
	for _, c := range calls {
		if err != nil && c.reply.Err() == nil && c.reply.Val() == nil {
			c.reply.SetErr(err)
		}
	}
}
