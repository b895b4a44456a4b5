package redisqueue

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/scupper-go/scupper/queue/backend"
)

// appendNumbers writes doubles, which are Lua's numbers.
func appendNumbers[T int | int64](b []byte, numbers ...T) []byte {
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, math.Float64bits(float64(n)))
	}
	return b
}

// appendTexts writes each text after its length.
func appendTexts(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(binary.LittleEndian.AppendUint32(b, uint32(len(text))), text...)
	}
	return b
}

func number(s string) float64 { return math.Float64frombits(binary.LittleEndian.Uint64([]byte(s[:8]))) }

var (
	stateCodes = map[backend.State]string{backend.StateWaiting: "w", backend.StateDone: "d", backend.StateDead: "x"}
	states     = map[string]backend.State{"w": backend.StateWaiting, "r": backend.StateRunning, "d": backend.StateDone, "x": backend.StateDead}
)

// jobsOf reads the rows that common.lua makes.
func jobsOf(reply *redis.Cmd) ([]backend.Job, error) {
	rows, err := reply.Slice()
	jobs := make([]backend.Job, 0, len(rows))
	for _, row := range rows {
		fields, _ := row.([]any)
		text := func(i int) string { s, _ := fields[i].(string); return s }
		integer := func(i int) int64 { n, _ := fields[i].(int64); return n }
		job := backend.Job{
			ID: text(0), State: states[text(1)], Attempts: int(integer(2)), Delivery: int(integer(3)),
			Created: time.UnixMilli(integer(4)), Owner: text(5), LastError: text(6), Tenant: text(8),
		}
		if payload := text(7); payload != "" {
			job.Payload = []byte(payload)
		}
		jobs = append(jobs, job)
	}
	return jobs, err
}
