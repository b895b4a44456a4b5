package redisqueue

import (
	"context"
	"embed"
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/internal/redispipe"
	"github.com/scupper-go/scupper/queue/backend"
)

//go:embed *.lua
var sources embed.FS

func script(name string) *redispipe.Script {
	var text []byte
	for _, part := range []string{"common", "shares", "turns", "repair", "migrate", name} {
		source, _ := sources.ReadFile(part + ".lua") // embedded, so it cannot fail
		text = append(text, source...)
	}
	return redispipe.NewScript(string(text))
}

// callAgain begins the error of a script that has done a step of repair or migration, and nothing else.
const callAgain = "AGAIN"

var addScript, takeScript, finishScript, manageScript = script("add"), script("take"), script("finish"), script("manage")

// An admission is a bound, three numbers, and an ID after its length, padded.
const maxIDLength, admissionSize = 32, 1 + 3*8 + 1 + 32

// Add implements [backend.Backend].
func (b *Backend) Add(ctx context.Context, s backend.Submission) (backend.Admission, error) {
	if len(s.ID) > maxIDLength {
		return backend.Admission{}, fmt.Errorf("redisqueue: an ID has %d bytes, must have at most %d", len(s.ID), maxIDLength)
	}
	input := appendNumbers(make([]byte, 0, 192), len(s.Payload), s.MaxDepth, s.MaxPerTenant, s.MaxDead)
	input = appendNumbers(input, s.MaxAge.Milliseconds())
	input = appendTexts(input, s.ID, s.Owner, s.Tenant, s.Token, s.FormerToken, s.Fingerprint)
	output, err := b.merge(ctx, addScript, string(s.Payload), input, admissionSize)
	if err != nil {
		return backend.Admission{}, err
	}
	a := backend.Admission{
		Refused: backend.Bound(output[0]), Depth: int(number(output[1:])),
		Oldest: time.Duration(number(output[9:])) * time.Millisecond, Finished: uint64(number(output[17:])),
	}
	if a.Refused == 0 {
		a.ID = string([]byte(output[26:][:output[25]])) // not a part of the whole batch's reply
	}
	return a, nil
}

// Take implements [backend.Backend].
func (b *Backend) Take(ctx context.Context, n int, lease time.Duration, attempts int) ([]backend.Job, error) {
	return b.take(ctx, backend.Request{N: n, Lease: lease, Attempts: attempts}, false)
}

// TakeFairly implements [backend.Fair].
func (b *Backend) TakeFairly(ctx context.Context, request backend.Request) ([]backend.Job, error) {
	return b.take(ctx, request, true)
}

func (b *Backend) take(ctx context.Context, request backend.Request, spareFirstLoss bool) ([]backend.Job, error) {
	args := []any{request.N, request.Lease.Milliseconds(), request.Attempts, backend.WorkerLost, spareFirstLoss}
	for _, limit := range request.Limits {
		args = append(args, limit.Tenant, limit.N)
	}
	return jobsOf(b.run(ctx, takeScript, args...))
}

// Extend implements [backend.Backend].
func (b *Backend) Extend(ctx context.Context, jobs []backend.Job) ([]string, error) {
	args := []any{"extend"}
	for _, job := range jobs {
		args = append(args, job.ID, job.Delivery)
	}
	return b.run(ctx, manageScript, args...).StringSlice()
}

// Finish implements [backend.Backend].
func (b *Backend) Finish(ctx context.Context, e backend.Ending) error {
	free := int64(0)
	if e.Free {
		free = 1
	}
	delay := redispipe.Milliseconds(e.Delay)
	input := appendNumbers(make([]byte, 0, 128), int64(e.Delivery), delay, e.Retention.Milliseconds(), int64(e.MaxDone), free)
	_, err := b.merge(ctx, finishScript, "", appendTexts(input, stateCodes[e.State], e.ID, e.Error[:min(len(e.Error), math.MaxUint16)]), 1)
	return err
}

// Find implements [backend.Backend].
func (b *Backend) Find(ctx context.Context, id string) (backend.Job, error) {
	jobs, err := jobsOf(b.run(ctx, manageScript, "find", id))
	if len(jobs) == 0 {
		return backend.Job{}, err
	}
	return jobs[0], nil
}

// Dead implements [backend.Backend]. It reads large payloads a few at a time, so that no script is long.
func (b *Backend) Dead(ctx context.Context, skip, n int) (letters []backend.Job, _ error) {
	n = min(n, math.MaxInt32)
	skip = min(skip, math.MaxInt32-n)
	for len(letters) < n {
		page, err := jobsOf(b.run(ctx, manageScript, "dead", skip+len(letters), n-len(letters)))
		if err != nil {
			return nil, err
		}
		if len(page) == 0 {
			break
		}
		letters = append(letters, page...)
	}
	return letters, nil
}

// Redrive implements [backend.Backend].
func (b *Backend) Redrive(ctx context.Context, ids []string, maxDepth int) (int, error) {
	return b.RedriveFairly(ctx, ids, maxDepth, math.MaxInt32)
}

// RedriveFairly implements [backend.Fair].
func (b *Backend) RedriveFairly(ctx context.Context, ids []string, maxDepth, maxPerTenant int) (int, error) {
	return b.exhume(ctx, "redrive", ids, maxDepth, maxPerTenant)
}

// Purge implements [backend.Backend].
func (b *Backend) Purge(ctx context.Context, ids []string) (int, error) {
	return b.exhume(ctx, "purge", ids, 0, 0)
}

// maxIDs bounds the dead letters that one script redrives or purges.
const maxIDs = 256

// exhume redrives or purges in steps. A script stops early once it has deleted large payloads.
func (b *Backend) exhume(ctx context.Context, action string, ids []string, maxDepth, maxPerTenant int) (taken int, _ error) {
	for len(ids) > 0 {
		args := []any{action, maxDepth, maxPerTenant}
		for _, id := range ids[:min(len(ids), maxIDs)] {
			args = append(args, id)
		}
		counts, err := b.run(ctx, manageScript, args...).Int64Slice()
		if err != nil {
			return taken, err
		}
		ids = ids[counts[0]:]
		taken += int(counts[1])
	}
	return taken, nil
}

// Stats implements [backend.Backend].
func (b *Backend) Stats(ctx context.Context) (backend.Stats, error) {
	n, err := b.run(ctx, manageScript, "counts").Int64Slice()
	if err != nil {
		return backend.Stats{}, err
	}
	return backend.Stats{Depth: int(n[0]), Running: int(n[1]), Dead: int(n[2]), Oldest: time.Duration(n[3]) * time.Millisecond}, nil
}

// run returns a reply that holds the call's error, if there was one.
func (b *Backend) run(ctx context.Context, script *redispipe.Script, args ...any) *redis.Cmd {
	reply, err := b.pipe.Run(ctx, script, b.keys, args...)
	for redis.HasErrorPrefix(err, callAgain) {
		reply, err = b.pipe.Run(ctx, script, b.keys, args...)
	}
	if err != nil {
		return redis.NewCmdResult(nil, fmt.Errorf("redisqueue: %w", err))
	}
	return reply
}

func (b *Backend) merge(ctx context.Context, script *redispipe.Script, blob string, input []byte, size int) (string, error) {
	for ctx.Err() == nil {
		output, err := b.pipe.Merge(script, b.keys, blob, input, size).Wait(ctx)
		if err == nil {
			return output, nil
		}
		if !redis.HasErrorPrefix(err, callAgain) {
			return "", fmt.Errorf("redisqueue: %w", err)
		}
	}
	return "", fmt.Errorf("redisqueue: %w", ctx.Err())
}
