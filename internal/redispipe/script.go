package redispipe

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Script is a Lua script.
type Script struct{ source, hash []byte }

// NewScript returns a script with the given source.
func NewScript(source string) *Script {
	return &Script{source: []byte(source), hash: []byte(redis.NewScript(source).Hash())}
}

// call is one run of a script.
type call struct {
	batch      *batch
	script     *Script
	withSource bool // the server lacks the script
	keys       []string
	args       []any

	input   []byte // of a joint call, after args
	repeats bool   // a joint call has some key twice
	size    int    // of a joint call's reply

	reply *redis.Cmd
}

// once is a command that go-redis will not send again when its reply is lost.
type once struct{ *redis.Cmd }

func (once) NoRetry() bool { return true }

// keyed returns cmd, to be sent at most once to the server of the key at a position.
func keyed(cmd *redis.Cmd, position int8) redis.Cmder {
	cmd.SetFirstKeyPos(position)
	return once{cmd}
}

// scriptArg is the argument that names a call's script. go-redis marshals it when it
// has a connection and is writing the command, which starts the wait for an answer.
type scriptArg struct{ *call }

func (a scriptArg) MarshalBinary() ([]byte, error) {
	a.batch.sent.Store(int64(a.batch.lane.pipe.now()))
	return a.text(), nil
}

// String is for the client's hooks, which may print commands.
func (a scriptArg) String() string { return string(a.text()) }

func (a scriptArg) text() []byte {
	if a.withSource {
		return a.script.source
	}
	return a.script.hash
}

// command prepares c to be sent, by hash or else with its source.
func (c *call) command(ctx context.Context) redis.Cmder {
	args := append(make([]any, 0, 5+len(c.keys)+len(c.args)), "evalsha", scriptArg{c}, len(c.keys))
	if c.withSource {
		args[0] = "eval"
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
	return keyed(c.reply, 3)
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
