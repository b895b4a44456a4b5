package queue

import (
	"slices"
	"sync"
	"time"

	"github.com/scupper-go/scupper/queue/backend"
)

// A job that kills its process takes its neighbours with it, and nothing says which it was. So a
// Run has one suspect at a time and starts nothing beside it at first, and jobs that were lost
// together are not lost together until they are all dead letters.
const (
	// suspectFrom is the attempt from which a job that has lost its worker is a suspect.
	// It is not the second, so that one ordinary crash slows nothing.
	suspectFrom = 3

	// briefSolitude is how long nothing starts beside a suspect that has attempts to spare.
	briefSolitude = time.Second
)

func (w *workers) isSuspect(job Job) bool {
	return job.LastError == backend.WorkerLost && job.Attempts >= min(suspectFrom, w.config.Attempts)
}

// lastChance returns the attempt from which a suspect that is lost again is a dead letter. However
// few the Attempts, it has had the long solitude by then.
func (w *workers) lastChance() int { return max(suspectFrom, w.config.Attempts) }

// solitude returns how much longer nothing may start, if that is positive. The caller holds w.mu.
func (w *workers) solitude(now time.Time) time.Duration {
	if w.suspect == nil {
		return 0
	}
	length := briefSolitude
	if w.suspect.job.Attempts >= w.lastChance() {
		length = w.config.LeaseTTL
	}
	return length - now.Sub(w.suspect.began)
}

// quarantine returns the jobs that may start. It hands back the rest uncounted, and waits
// for that, since a suspect may end the process at once.
func (w *workers) quarantine(jobs []Job) (cleared []Job) {
	first := slices.IndexFunc(jobs, w.isSuspect)
	if first < 0 {
		return jobs
	}
	w.mu.Lock()
	running := w.suspect
	w.mu.Unlock()
	delay := pollInterval
	if running != nil {
		delay = max(delay, min(time.Since(running.began), w.config.LeaseTTL))
	}
	var handingBack sync.WaitGroup
	for i, job := range jobs {
		if running == nil && i == first || running != nil && !w.isSuspect(job) {
			cleared = append(cleared, job)
			continue
		}
		ending, _ := w.ending(job, errShutdown)
		ending.Delay = delay
		handingBack.Go(func() { w.note(w.config.Backend.Finish(w.alive, ending)) }) // or else its lease runs out
	}
	handingBack.Wait()
	return cleared
}
